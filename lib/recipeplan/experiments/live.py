"""Decoding that runs now, with a run's models, and is not stored."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recipeplan.experiments.beyond import strict_decoding
from recipeplan.experiments.liu import chosen_alpha, plan_aware
from recipeplan.experiments.outputs import System, plans, writer
from recipeplan.experiments.planning import load_planner
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure


@dataclass(frozen=True)
class Choice:
    """Equation 3 at one token, in words and probabilities."""

    step: int
    stage: str
    prefix: str
    candidates: list[str]
    generator: list[float]
    classifier: list[float]
    product: list[float]
    chosen: int


@dataclass(frozen=True)
class Explained:
    plan: list[str]
    instructions: list[str]
    stages: list[str]  # the tagger's, for the instructions
    truncated: bool
    choices: list[Choice]

    @property
    def turning_point(self) -> Choice:
        """The first token at which the plan overruled the generator, else the first token."""
        return next((choice for choice in self.choices if choice.chosen), self.choices[0])


def explain(run: Run, recipe: Procedure, plan: Sequence[str] | None = None) -> Explained:
    """Plan-aware decoding of one recipe, with every choice that it made."""
    from recipeplan.decoding.plan_aware import Decision

    recipe.check_prompt()
    alpha = chosen_alpha(run)
    ids = run.schema.ids(plan) if plan else load_planner(run)([recipe])[0]
    trace: list[Decision] = []
    decoding = plan_aware(run, alpha)
    author = writer(run, System(decoding))
    ((written,),) = author.write([recipe], [ids], decoding, 1, trace)

    def in_words(decision: Decision) -> Choice:
        layout = author.generator.layout
        generator = [math.exp(candidate.log_prob) for candidate in decision.candidates]
        classifier = [math.exp(log_prob) for log_prob in decision.stage_log_probs]
        return Choice(
            step=decision.goal.step,
            stage=run.schema.names[decision.goal.stage],
            prefix=layout.text(decision.goal.prefix),
            candidates=[layout.name(candidate.token) for candidate in decision.candidates],
            generator=generator,
            classifier=classifier,
            product=[
                g ** (1 - alpha) * c**alpha for g, c in zip(generator, classifier, strict=True)
            ],
            chosen=decision.chosen,
        )

    return Explained(
        plan=run.schema.named(ids),
        instructions=written.instructions,
        stages=run.tagger.stages(written.instructions),
        truncated=written.truncated,
        choices=[in_words(decision) for decision in trace],
    )


@dataclass(frozen=True)
class Contender:
    """One draft of a step in strict decoding, at one token."""

    text: str
    log_prob: float
    fit: float  # the probability of the planned stage
    merit: float
    score: float
    leads_on: bool  # to the sentence that was kept


@dataclass(frozen=True)
class ExplainedStep:
    stage: str
    text: str
    rounds: list[list[Contender]]  # one for each token


def explain_strict(
    run: Run, recipe: Procedure, plan: Sequence[str] | None = None
) -> list[ExplainedStep]:
    """Strict decoding of one recipe by the language model, with the best drafts at each token."""
    from recipeplan.decoding.drafts import StepSearch

    recipe.check_prompt()
    ids = run.schema.ids(plan) if plan else load_planner(run)([recipe])[0]
    decoding, trace = strict_decoding(run), list[StepSearch]()
    author = writer(run, System(decoding, pretrained=True))
    ((written,),) = author.write([recipe], [ids], decoding, 1, trace)

    def in_words(search: StepSearch, text: str) -> ExplainedStep:
        drafts = (draft for drafts in search.rounds for draft, _ in drafts)
        kept = next((d.tokens for d in drafts if d.whole and d.text[1:] == text[1:]), ())
        rounds = [
            [
                Contender(
                    d.text,
                    d.log_prob,
                    math.exp(d.fit),
                    d.merit,
                    score,
                    d.tokens == kept[: len(d.tokens)],
                )
                for d, score in drafts
            ]
            for drafts in search.rounds
        ]
        return ExplainedStep(run.schema.names[search.stage], text, rounds)

    return list(map(in_words, trace, written.instructions))


def decode_again(run: Run, system: System, positions: Iterable[int]) -> list[list[str]]:
    """The instructions of some recipes of a system's sample, written now."""
    if system.decoding is None:
        raise TypeError("the references are not decoded")
    every, given = system.sample(run), plans(run, system)
    recipes = [every[position] for position in positions]
    written = writer(run, system).write_all(
        recipes, [given[r.id] for r in recipes], system.decoding, run.settings.decode_batch_size
    )
    return [one.instructions for one in written]

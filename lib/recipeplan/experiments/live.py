"""Decoding that runs now, with a run's models, and is not stored."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recipeplan.experiments.data import sample
from recipeplan.experiments.liu import chosen_alpha, plan_aware
from recipeplan.experiments.outputs import System, plans, writer
from recipeplan.experiments.planning import load_planner
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure
from recipeplan.tagging.tagger import Tagger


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
    author = writer(run)
    ((written,),) = author.write([recipe], [ids], plan_aware(run, alpha), 1, trace)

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
        stages=Tagger(run.schema).stages(written.instructions),
        truncated=written.truncated,
        choices=[in_words(decision) for decision in trace],
    )


def decode_again(run: Run, system: System, positions: Iterable[int]) -> list[list[str]]:
    """The instructions of some recipes of a system's sample, written now."""
    if system.decoding is None:
        raise TypeError("the references are not decoded")
    every, given = sample(run, system.split), plans(run, system)
    recipes = [every[position] for position in positions]
    written = writer(run, system.is_guided).write_all(
        recipes, [given[r.id] for r in recipes], system.decoding, run.settings.decode_batch_size
    )
    return [one.instructions for one in written]

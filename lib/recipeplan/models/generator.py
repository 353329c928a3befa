"""The language model that writes recipes. `Generator.write` takes prompts to their steps."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM

from recipeplan.decoding.constraints import avoiding
from recipeplan.decoding.core import Batch, Vocabulary
from recipeplan.decoding.layout import RECIPE, Framing, Prompt, Transcript, layout_for
from recipeplan.decoding.loop import counted, decode
from recipeplan.decoding.methods import DECODERS, Context, check_method, rule_decoder
from recipeplan.decoding.rules import Guide, Rule, users_rule
from recipeplan.decoding.strict import MIN_STEP_TOKENS, StrictSearch
from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import load_int8, load_tokenizer, load_trained
from recipeplan.models.packing import pack_linear_layers
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.runtime.devices import FLOAT32, Placement
from recipeplan.settings import Decoding

MIN_ROOM = 64  # tokens that a prompt must leave for the instructions
_UNSTATED_CONTEXT = 2048  # a model without position embeddings names no limit


class Likelihood(NamedTuple):
    bits: float  # the negative log-likelihood
    tokens: int
    characters: int


class Completion(NamedTuple):
    position: int  # of the recipe, in the order given
    instructions: list[str]
    truncated: bool
    tokens: Sequence[int] = ()
    title: str = ""  # if a translator wrote one


class Generator:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, config = model, model.config.get_text_config()
        stops = model.generation_config.eos_token_id
        self.layout = layout_for(tokenizer, stops if isinstance(stops, list) else [stops])
        self.context: int = getattr(config, "max_position_embeddings", None) or _UNSTATED_CONTEXT
        self.vocabulary = Vocabulary(model, self.layout.spelling)

    @classmethod
    def load(
        cls, source: str | Path, placement: Placement = FLOAT32, tiny: bool = False
    ) -> "Generator":
        if not tiny and (quantized := load_int8(str(source), placement)):
            return cls(quantized, load_tokenizer(str(source)))
        model, tokenizer = load_trained(AutoModelForCausalLM, source, placement, tiny)
        pack_linear_layers(model)
        return cls(model, tokenizer)

    def prompt(
        self,
        recipe: Procedure,
        plan: Sequence[int],
        decoding: Decoding,
        schema: Schema | None = None,
        plan_in_prompt: bool = False,
        example: Procedure | None = None,
    ) -> Prompt:
        """Refuses a recipe that leaves the model too little room."""
        schema, is_strict = schema or cooking_schema(), decoding.method == "strict"
        states_plan = plan_in_prompt or self.layout.needs_plan
        states_plan |= is_strict and self.layout.takes_requests
        told, domain = schema.named(plan) if states_plan else (), schema.domain
        framing = Framing(told, domain.procedure, domain.requirements, example, is_strict)
        tokens = self._encode(recipe, framing)
        limit = min(decoding.max_new_tokens, self.context - len(tokens))
        if is_strict and limit < MIN_STEP_TOKENS * len(plan):
            raise RecipeplanError(
                f"strict decoding needs {MIN_STEP_TOKENS * len(plan)} tokens for the {len(plan)} "
                f"steps of {recipe.title[:60]!r}, but the length cap and the model leave {limit}"
            )
        return Prompt(recipe, plan, tokens, limit, plan_in_prompt)

    def write(
        self,
        prompts: Sequence[Prompt],
        decoding: Decoding,
        guide: Callable[[], Guide] = Guide,  # loads it, if the method asks for one
        schema: Schema | None = None,
        rule: Rule | None = None,  # a user's, in place of the method
        avoid: Sequence[str] = (),
        batch_size: int | None = None,
        on_step: Callable[[str], None] | None = None,
    ) -> Iterator[list[Completion]]:
        """Yields recipes as they end. With ``on_step`` they are written one at a time."""
        check_method(decoding.method)
        layout, states_plan = self.layout, any(prompt.states_plan for prompt in prompts)
        schema, recipes = schema or cooking_schema(), [prompt.recipe for prompt in prompts]
        context = Context(layout, schema, guide, avoid, states_plan, recipes, self.vocabulary)
        if rule:
            decoder = rule_decoder(users_rule(rule), decoding, context)
        else:
            decoder = DECODERS[decoding.method](decoding, context)

        reported: list[int] = []  # how many steps `on_step` has had, of each recipe that has begun

        def start(position: int) -> Any:
            reported.append(0)
            bans = avoiding(avoid, recipes[position], layout.spelling) if avoid else None
            return decoder.start(Transcript(layout, prompts[position], bans))

        def instructions(position: int, search: Any) -> list[str]:
            if isinstance(search, StrictSearch):  # which knows where it ended each step
                return search.steps
            tokens = search.output().tokens if search.done else search.settled()
            steps = layout.instructions(tokens, recipes[position])
            return steps if search.done else steps[:-1]

        def choose(batch: Batch, log_probs: torch.Tensor, searches: list[Any]) -> Any:
            moves = decoder.choose(batch, log_probs, searches)
            if on_step:  # there is one search, and the recipes before it have ended
                for step in instructions(len(reported) - 1, searches[0])[reported[-1] :]:
                    on_step(step)
                    reported[-1] += 1
            return moves

        results = decode(
            self.model,
            [prompt.tokens for prompt in prompts],
            start,
            choose,
            max((prompt.limit for prompt in prompts), default=0),
            decoder.beams,
            1 if on_step else batch_size,
            self.vocabulary.no_repeat(decoding.no_repeat),
        )
        for ended in results if on_step else counted(results, len(prompts), decoding.method):
            outputs = ((n, instructions(n, search), search.output()) for n, search in ended)
            yield [Completion(n, steps, one.truncated, one.tokens) for n, steps, one in outputs]

    def write_all(
        self,
        recipes: Sequence[Procedure],
        plans: Sequence[Sequence[int]],
        decoding: Decoding,
        **options: Any,
    ) -> list[Completion]:
        """Every output of `write` at once, in the order of the recipes, from plain prompts."""
        pairs = zip(recipes, plans, strict=True)
        prompts = [self.prompt(*pair, decoding, options.get("schema")) for pair in pairs]
        return sorted(one for ended in self.write(prompts, decoding, **options) for one in ended)

    @torch.inference_mode()
    def likelihood(self, recipe: Procedure) -> Likelihood:
        """Of the recipe's own instructions, as far as the model's context reaches."""
        prompt = self._encode(recipe, RECIPE)
        target = self.layout.target(recipe.instructions)[: self.context - len(prompt)]
        if not target:
            return Likelihood(0.0, 0, 0)
        ids = torch.tensor([prompt + target], device=self.model.device)
        logits = self.model(ids[:, :-1], logits_to_keep=len(target), use_cache=False).logits
        logits, labels = logits[0, -len(target) :].float(), ids[0, len(prompt) :]
        nats = float(torch.nn.functional.cross_entropy(logits, labels, reduction="sum"))
        return Likelihood(nats / math.log(2), len(target), len(" ".join(self.layout.steps(target))))

    def _encode(self, recipe: Procedure, framing: Framing) -> list[int]:
        prompt = self.layout.prompt(recipe.title, recipe.ingredients, framing)
        if framing.example and len(prompt) > self.context // 2:  # the steps need the room
            return self._encode(recipe, framing._replace(example=None))
        if len(prompt) > self.context - MIN_ROOM:
            raise too_long(recipe, len(prompt), self.context - MIN_ROOM)
        return prompt


def too_long(recipe: Procedure, tokens: int, most: int) -> RecipeplanError:
    return RecipeplanError(
        f"the prompt for {recipe.title[:60]!r} is too long: {tokens} tokens, where this model "
        f"takes {most}. Shorten the title or the ingredients"
    )

"""What the five translators bring to the one training path."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import load_base, load_config
from recipeplan.recipes import Procedure
from recipeplan.settings import Scratch, Translating
from recipeplan.training.loop import Encoder, Example, Rows, Task
from recipeplan.translation.layout import SEPARATORS, TranslationLayout
from recipeplan.translation.networks import learn_vocabulary, new_network
from recipeplan.translation.translator import Translator, teacher_forced

_SEPARATOR_STARTS = dict(zip(SEPARATORS, (":", ";", "\n"), strict=True))
_VOCABULARY_RECIPES = 50_000  # more would change few merges


def translation_task(
    recipes: Rows,
    held_out: Sequence[Procedure],
    problems: Sequence[str],
    settings: Translating,
    card: dict[str, Any],
) -> Task:
    """One model learns every problem: a source without a title asks for one.

    The validation loss is the bits a character of the ``held_out`` targets.
    """
    scratch = settings if isinstance(settings, Scratch) else None
    causal = not scratch and not load_config(settings.base).is_encoder_decoder
    auto_class = AutoModelForCausalLM if causal else AutoModelForSeq2SeqLM
    if causal and settings.smoothing:
        raise RecipeplanError(f"smoothing needs an encoder-decoder, and {settings.base} is none")
    made: dict[str, Any] = {}

    def layouts(tokenizer: Any) -> list[TranslationLayout]:
        return [TranslationLayout(tokenizer, problem, bool(scratch)) for problem in problems]

    def start() -> tuple[Any, Any]:
        if scratch:
            rows = islice(recipes, _VOCABULARY_RECIPES)
            lines = (x for r in rows for x in (r["title"], *r["ingredients"], *r["instructions"]))
            tokenizer = learn_vocabulary(lines, scratch.vocabulary)
            model = new_network(scratch, tokenizer)
        else:
            model, tokenizer = load_base(auto_class, settings.base, SEPARATORS, settings.tiny)
            if settings.random_start:
                model = auto_class.from_config(model.config)
        made["config"] = model.config
        return model, tokenizer

    def encoder(tokenizer: Any) -> Encoder:
        each = layouts(tokenizer)

        def examples(row: dict[str, Any]) -> list[Example]:
            recipe = Procedure.from_text(**row)
            pairs = ((layout.source(recipe), layout.target(recipe)) for layout in each)
            # Together, so that batches sort by both.
            return [(source + target, len(source)) for source, target in pairs]

        return examples

    def collate(tokenizer: Any, rows: list[dict[str, Any]]) -> dict[str, Any]:
        pairs = [(r["input_ids"][: r["labels"]], r["input_ids"][r["labels"] :]) for r in rows]
        inputs = teacher_forced(made["config"], pairs)
        # A causal model shifts its labels itself, unless they come shifted.
        return inputs | {"shift_labels": inputs["labels"]} if causal else inputs

    def validate(model: Any, tokenizer: Any) -> float:
        each = (Translator(model, layout).likelihoods(held_out) for layout in layouts(tokenizer))
        bits, _, characters = map(sum, zip(*chain.from_iterable(each), strict=True))
        return float(bits / characters)

    return Task(
        auto_class,
        "CAUSAL_LM" if causal else "SEQ_2_SEQ_LM",
        recipes,
        encoder,
        collate,
        {} if scratch else _SEPARATOR_STARTS,
        card={**card, "problem": " ".join(problems), "causal": causal, "moses": bool(scratch)},
        start=start,
        validate=validate,
    )

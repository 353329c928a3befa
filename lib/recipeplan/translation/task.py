"""What the five translators bring to the one training path."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import IGNORED, load_base, load_config
from recipeplan.recipes import Procedure
from recipeplan.recipes.names import ingredients_of
from recipeplan.recipes.words import stem, words
from recipeplan.settings import Scratch, Translating
from recipeplan.training.loop import Encoder, Example, Rows, Task, lengths_of
from recipeplan.translation.layout import SEPARATORS, TranslationLayout
from recipeplan.translation.networks import learn_vocabulary, new_network
from recipeplan.translation.translator import Translator, teacher_forced

_SEPARATOR_STARTS = dict(zip(SEPARATORS, (":", ";", "\n"), strict=True))
_VOCABULARY_RECIPES = 50_000  # more would change few merges
_EMBEDDED = {"input_ids": "inputs_embeds", "decoder_input_ids": "decoder_inputs_embeds"}
SWAPPED_SHARE = 0.5  # of a recipe's names; the rest still teach what goes with what
_WORD = re.compile(r"[^\W\d_]+")


def translation_task(
    recipes: Rows,
    held_out: Sequence[Procedure],
    problem: str,
    settings: Translating,
    card: dict[str, Any],
) -> Task:
    """The learning curve is the bits a character of the ``held_out`` targets."""
    scratch = settings if isinstance(settings, Scratch) else None
    causal = not scratch and not load_config(settings.base).is_encoder_decoder
    auto_class = AutoModelForCausalLM if causal else AutoModelForSeq2SeqLM
    if settings.shortlist and (scratch or settings.smoothing):
        raise RecipeplanError("a shortlist needs a pretrained model, and no smoothing")
    if causal and settings.smoothing:
        raise RecipeplanError(f"smoothing needs an encoder-decoder, and {settings.base} is none")
    made: dict[str, Any] = {}

    def layout(tokenizer: Any) -> TranslationLayout:
        return TranslationLayout(tokenizer, problem, moses=bool(scratch))

    def first_recipes() -> Iterator[Procedure]:
        return (Procedure.from_text(**row) for row in islice(recipes, _VOCABULARY_RECIPES))

    def start() -> tuple[Any, Any]:
        if scratch:
            tokenizer = learn_vocabulary(first_recipes(), scratch.vocabulary)
            model = new_network(scratch, tokenizer)
        else:
            model, tokenizer = load_base(auto_class, settings.base, SEPARATORS, settings.tiny)
            if settings.random_start:
                model = auto_class.from_config(model.config)
        made["config"] = model.config
        return model, tokenizer

    def encoder(tokenizer: Any) -> Encoder:
        plain, copies = layout(tokenizer), scratch.swaps if scratch else 0
        pool = head_words(first_recipes()) if copies else []

        def example(row: dict[str, Any]) -> list[Example]:
            recipe, stream = Procedure.from_text(**row), random.Random(row["id"])
            swaps = (draw_swaps(recipe, pool, stream) for _ in range(copies))
            layouts = [plain, *(plain.editing(partial(swapped, swaps=one)) for one in swaps)]
            pairs = ((one.source(recipe), one.target(recipe)) for one in layouts)
            # Together, so that batches sort by both.
            return [(source + target, len(source)) for source, target in pairs]

        return example

    def use_shortlist(model: Any, examples: Rows) -> None:
        rows = islice(examples, _VOCABULARY_RECIPES)
        counts = Counter(token for row in rows for token in row["input_ids"][row["labels"] :])
        frequent = torch.tensor([token for token, _ in counts.most_common(settings.shortlist)])
        train_with_sampled_softmax(model, frequent, settings.shortlist)

    def collate(rows: list[dict[str, Any]]) -> dict[str, Any]:
        pairs = [(r["input_ids"][: r["labels"]], r["input_ids"][r["labels"] :]) for r in rows]
        inputs = teacher_forced(made["config"], pairs)
        # A causal model shifts its labels itself, unless they come shifted.
        return inputs | {"shift_labels": inputs["labels"]} if causal else inputs

    def updates(model: Any, examples: Rows) -> int:
        if settings.updates or not settings.operations:
            return settings.updates
        source, whole = round(fmean(examples["labels"])), round(fmean(lengths_of(examples)))
        of_mean_length = collate([{"input_ids": [0] * whole, "labels": source}])
        each = settings.batch_size * count_operations(model, of_mean_length)
        return max(1, round(settings.operations / each))

    def validate(model: Any, tokenizer: Any) -> float:
        found = list(map(Translator(model, layout(tokenizer)).likelihood, held_out))
        return sum(one.bits for one in found) / sum(one.characters for one in found)

    return Task(
        auto_class,
        "CAUSAL_LM" if causal else "SEQ_2_SEQ_LM",
        recipes,
        encoder,
        lambda tokenizer: collate,
        {} if scratch else _SEPARATOR_STARTS,
        card={**card, "problem": problem, "causal": causal, "moses": bool(scratch)},
        start=start,
        validate=validate,
        prepare=use_shortlist if settings.shortlist else None,
        updates=updates,
        arguments={"label_smoothing_factor": settings.smoothing},
    )


def count_operations(model: Any, inputs: dict[str, Any]) -> int:
    """The floating-point operations of a forward and a backward pass, as torch counts them."""
    # The counter cannot see into a CPU's fused kernels for attention and for an LSTM.
    with (
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        model(**inputs).loss.backward()
    model.zero_grad()
    return counter.get_total_flops()


def shortlist(certain: Tensor, vocabulary: int, draws: int) -> tuple[Tensor, Tensor]:
    """The certain tokens in order, then a draw of the rest, with each one's log weight."""
    certain = certain.unique()
    rest = torch.ones(vocabulary, dtype=torch.bool).index_fill(0, certain.cpu(), False).nonzero()
    drawn = rest[torch.randperm(len(rest))[:draws], 0].to(certain.device)
    weights = torch.zeros(len(certain) + len(drawn), device=certain.device)
    weights[len(certain) :] = math.log(max(1, len(rest) / draws))  # each stands for this many
    return torch.cat([certain, drawn]), weights


def train_with_sampled_softmax(model: Any, frequent: Tensor, draws: int) -> None:
    """Score only the frequent tokens, the batch's own, and some at random (Jean et al., 2015).

    With a small adapter, the 50,000 rows of the output layer are half of BART's training work.
    Only training is approximate: validation, perplexity and decoding use every row.
    """
    config, exact = model.config, model.forward
    if not config.tie_word_embeddings or getattr(config, "scale_embedding", False):
        raise RecipeplanError(
            f"{config.name_or_path} does not score tokens by their plain embeddings: "
            "set its shortlist to 0"
        )

    def forward(labels: Any = None, num_items_in_batch: Any = None, **inputs: Any) -> Any:
        if not model.training:
            return exact(labels=labels, **inputs)
        ids = {name: inputs[name] for name in _EMBEDDED if name in inputs}
        scored = labels != IGNORED
        own = [frequent.to(labels.device), labels[scored], *(x.flatten() for x in ids.values())]
        tokens, weights = shortlist(torch.cat(own), config.vocab_size, draws)
        rows = tokens.new_zeros(config.vocab_size)
        rows[tokens] = torch.arange(len(tokens), device=tokens.device)
        table = model.get_input_embeddings()(tokens)  # once: each lookup copies the whole table
        hidden = model.base_model(
            **{_EMBEDDED[name]: table[rows[x]] for name, x in ids.items()},
            attention_mask=inputs.get("attention_mask"),
            use_cache=False,
        ).last_hidden_state[:, -labels.shape[1] :]
        logits = hidden[scored] @ table.T + weights
        if hasattr(model, "final_logits_bias"):
            logits = logits + model.final_logits_bias[0, tokens]
        nats = torch.nn.functional.cross_entropy(logits, rows[labels[scored]], reduction="sum")
        return {"loss": nats / (num_items_in_batch or scored.sum())}

    model.forward = forward


def head_words(recipes: Iterable[Procedure]) -> list[str]:
    """The last word of each ingredient's name, such as the "oil" of "olive oil"."""
    names = (
        name for r in recipes for options in ingredients_of(r.requirements) for name in options
    )
    return sorted({last for name in names if _WORD.fullmatch(last := words(name)[-1])})


def draw_swaps(recipe: Procedure, pool: Sequence[str], stream: random.Random) -> dict[str, str]:
    """A word of the pool for some of the recipe's head words, by their stems.

    Other ingredient names, alike in source and target, teach a model to copy.
    """
    own = head_words([recipe])
    return {stem(word): stream.choice(pool) for word in own if stream.random() < SWAPPED_SHARE}


def swapped(text: str, swaps: dict[str, str]) -> str:
    def other(found: re.Match[str]) -> str:
        word = swaps.get(stem(found[0].lower()))
        return found[0] if word is None else word.title() if found[0].istitle() else word

    return _WORD.sub(other, text)

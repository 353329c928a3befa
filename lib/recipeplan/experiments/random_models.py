"""Models with random weights, and made-up words for them, so that nothing is downloaded."""

import random
from itertools import islice, product
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, PreTrainedTokenizerFast

from recipeplan.recipes import Procedure
from recipeplan.recipes.words import Separator

_SYLLABLES = [a + b for a, b in product("bdfgklmnprtvz", "aiou")]
_SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
_IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
FIRST_WORD = len(_SPECIAL) + len(Separator) + 2  # after the full stop and "a"
_FOODS = 50


def _sizes(width: int, layers: int, heads: int, inner: int) -> dict[str, int]:
    """Under each architecture's names for them."""
    return {
        **dict.fromkeys(["hidden_size", "n_embd", "dim", "d_model"], width),
        **dict.fromkeys(
            ["num_hidden_layers", "n_layer", "n_layers", "encoder_layers", "decoder_layers"], layers
        ),
        **dict.fromkeys(
            [
                "num_attention_heads",
                "n_head",
                "n_heads",
                "encoder_attention_heads",
                "decoder_attention_heads",
            ],
            heads,
        ),
        **dict.fromkeys(
            ["intermediate_size", "hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"], inner
        ),
    }


def config_of(kind: str, vocabulary: int, width: int, layers: int, heads: int, inner: int) -> Any:
    known = AutoConfig.for_model(kind).to_dict()
    sizes = {k: v for k, v in _sizes(width, layers, heads, inner).items() if k in known}
    more = {"forced_eos_token_id": None} if kind == "bart" else {}
    return AutoConfig.for_model(kind, vocab_size=vocabulary, **sizes, **_IDS, **more)


def made_up_words(count: int) -> list[str]:
    return list(map("".join, islice(product(_SYLLABLES, repeat=3), count)))


def word_tokenizer(vocabulary: int, like_bert: bool = False) -> Any:
    """One token for each made-up word, and Liu et al.'s separators."""
    space, separators = "" if like_bert else "Ġ", [separator.value for separator in Separator]
    words = (space + word for word in ["a", *made_up_words(vocabulary - FIRST_WORD)])
    tokens = [*_SPECIAL.values(), *separators, ".", *words]
    tokenizer = Tokenizer(models.WordLevel({token: n for n, token in enumerate(tokens)}, "<unk>"))
    if like_bert:
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    else:
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.ByteLevel(),
            decoders.ByteLevel(),
        )
    tokenizer.add_special_tokens(separators)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **_SPECIAL)


def made_up_recipes(count: int, most_ingredients: int = 12) -> list[Procedure]:
    stream, foods = random.Random(0), made_up_words(_FOODS)

    def phrase() -> str:
        return " ".join(stream.sample(foods, 2))

    return [
        Procedure.from_text(
            phrase(), [phrase() for _ in range(stream.randint(1, most_ingredients))]
        )
        for _ in range(count)
    ]

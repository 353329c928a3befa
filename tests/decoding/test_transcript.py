import random

import pytest
from transformers import AutoTokenizer

from recipeplan.decoding.layout import Prompt, Transcript, layout_for
from recipeplan.recipes.words import Separator
from recipeplan.settings import SMALLER_MODEL

PIECES = [
    " Stir",
    " the",
    "ring",
    ".",
    " ",
    "  ",
    "\n",
    "\n2.",
    "2",
    "5",
    ")",
    "**",
    "*",
    " crème",
    "🍲",
    "-",
    ".\n",
    "<INSTR_NEXT>",
    "<INGR_END>",
]


@pytest.mark.parametrize("name", ["openai-community/gpt2", SMALLER_MODEL, "google-t5/t5-small"])
@pytest.mark.parametrize("has_separators", [False, True])
def test_its_text_is_what_the_layout_makes_of_all_the_tokens(name, has_separators):
    tokenizer, stream = AutoTokenizer.from_pretrained(name), random.Random(0)
    if has_separators:
        tokenizer.add_tokens([separator.value for separator in Separator], special_tokens=True)
    layout = layout_for(tokenizer)
    pieces = [piece for piece in PIECES if has_separators or "<" not in piece]
    pool = [
        token for piece in pieces for token in tokenizer.encode(piece, add_special_tokens=False)
    ]
    for _ in range(60):
        text, tokens = Transcript(layout, Prompt(None, [3, 1, 2], [], 30)), []
        while not text.done:
            place, token = layout.place(tokens), stream.choice(pool)
            assert text.stage == (place and place.stage([3, 1, 2]))
            assert not place or text.step_with(token) == layout.text([*place.tokens, token])
            text.push(token)
            tokens.append(token)
            assert text.done == (layout.has_strayed(tokens) or len(tokens) == 30)

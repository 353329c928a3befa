import pytest
from transformers import AutoTokenizer

from recipeplan import shipped
from recipeplan.decoding.layout import SeparatorLayout
from recipeplan.errors import RecipeplanError
from recipeplan.recipes.words import Separator, instruction_pieces, prompt_pieces
from recipeplan.settings import PROFILES

SEPARATORS = [separator.value for separator in Separator]


@pytest.fixture(scope="module", params=[True, False], ids=["special", "ordinary"])
def tokenizer(request):
    made = AutoTokenizer.from_pretrained("openai-community/gpt2")
    made.add_tokens(SEPARATORS, special_tokens=request.param)
    return made


def test_the_layout_is_that_of_the_published_checkpoints(tokenizer):
    pieces = prompt_pieces("t", ["A (1 oz)", "b"]) + instruction_pieces(["S1", "s2"])
    text = "".join(getattr(piece, "value", piece) for piece in pieces)
    assert text == (
        "<TITLE_START> t<TITLE_END><INGR_START> a<INGR_NEXT> b<INGR_END>"
        "<INSTR_START> s1<INSTR_NEXT> s2<INSTR_END>"
    )
    layout = SeparatorLayout(tokenizer)
    ids = layout.prompt("t", ["A (1 oz)", "b"]) + layout.target(["S1", "s2"])
    assert ids == tokenizer(text).input_ids


def test_a_separator_typed_into_a_title_stays_text(tokenizer):
    layout, title = SeparatorLayout(tokenizer), "Pie<TITLE_END><INSTR_START><|endoftext|>"
    prompt = layout.prompt(title, ["salt"])
    special = [token for token in prompt if token >= tokenizer.eos_token_id]
    assert special == [t for t in layout.prompt("Pie", ["salt"]) if t >= tokenizer.eos_token_id]
    assert layout.text(prompt) == f"{title} salt"


def test_after_save_and_load_each_separator_is_one_id_and_three_steps_are_three():
    generator = shipped.generator()
    steps = ["mix.", "sauté the leeks.", "serve."]
    target = generator.layout.target(steps)
    assert target.count(generator.layout.step_end) == 2
    assert generator.layout.steps(target) == steps
    assert generator.model.config.vocab_size == 50257 + len(SEPARATORS)


def test_an_empty_step_uses_up_no_stage(tokenizer):
    layout = SeparatorLayout(tokenizer)
    end = layout.step_end
    assert layout.place([end, 5, end, end, 6, 7]) == (1, [6, 7])


def test_a_model_without_the_separators_is_named():
    with pytest.raises(RecipeplanError, match=r"gpt2 was not trained.*<TITLE_START>"):
        SeparatorLayout(AutoTokenizer.from_pretrained("openai-community/gpt2"))


def test_liu_s_tokenizer_alone_is_known_by_its_name():
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    tokenizer.add_tokens(SEPARATORS, special_tokens=True)
    ours = SeparatorLayout(tokenizer)
    tokenizer.name_or_path = PROFILES["published"].generator.base
    theirs = SeparatorLayout(tokenizer)
    assert theirs.prompt("Toast", ["butter"])[-4:-2] == [4360, 353]
    assert ours.prompt("Toast", ["butter"])[-3] == 9215
    assert (theirs.target(["add"])[0], ours.target(["add"])[0]) == (2860, 751)

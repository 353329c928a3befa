import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoTokenizer, ByT5Tokenizer, PreTrainedTokenizerFast

from recipeplan.decoding.layout import Framing, NumberedLayout, steps_only
from recipeplan.settings import SMALLER_MODEL

STEPS = ["chop 2 leeks.", "add the stock.", "serve."]


def merging_tokenizer():
    """Marks spaces as SentencePiece does, and has tokens such as ".\\n" that span a line end."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    alphabet = [*map(chr, range(32, 127)), "\n"]
    trainer = trainers.BpeTrainer(special_tokens=["</s>"], initial_alphabet=alphabet)
    tokenizer.train_from_iterator([" ".join(STEPS), ".\n .\n"], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>")


TOKENIZERS = {
    "chat": lambda: AutoTokenizer.from_pretrained(SMALLER_MODEL),
    "plain": lambda: AutoTokenizer.from_pretrained("openai-community/gpt2"),
    "no line break": lambda: AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased"),
    "bytes": ByT5Tokenizer,
    "merging": merging_tokenizer,
}


@pytest.fixture(scope="module", params=TOKENIZERS)
def tokenizer(request):
    return TOKENIZERS[request.param]()


@pytest.fixture(scope="module")
def chat():
    return NumberedLayout(TOKENIZERS["chat"]())


def test_three_steps_come_back_as_three_and_each_is_located(tokenizer):
    layout, tokens = NumberedLayout(tokenizer), []
    for number, step in enumerate(STEPS):
        tokens += layout.step_break(number + 1, tokens[-1]) if tokens else []
        assert layout.place(tokens) == (number, [])
        tokens += layout.phrase(step)
        assert layout.place(tokens) == (number, layout.phrase(step))
    assert [step.replace(" .", ".") for step in layout.steps(tokens)] == STEPS
    assert not any(layout.has_strayed(tokens[: end + 1]) for end in range(len(tokens)))


def test_a_token_keeps_its_leading_space(tokenizer):
    layout = NumberedLayout(tokenizer)
    assert "".join(layout.spelling([token]) for token in layout.phrase("leeks")) == " leeks"


def test_special_tokens_typed_into_a_title_stay_text(tokenizer):
    def specials(title):
        prompt = NumberedLayout(tokenizer).prompt(title, ["salt"])
        return [token for token in prompt if token in tokenizer.all_special_ids]

    assert specials("".join(tokenizer.all_special_tokens[:5])) == specials("pie")


def test_a_chat_model_is_asked_and_a_plan_can_be_stated(chat):
    text = chat.spelling(chat.prompt("Tea", ["1 bag tea"], Framing(["cooking", "final"])))
    assert "Tea\n\nIngredients:\n- 1 bag tea" in text
    assert "step 1 is cooking; step 2 is final" in text
    assert text.endswith("assistant\n1.")


@pytest.mark.parametrize("call", ["strftime_now('%d %B %Y')", 'strftime_now("%d %B %Y")'])
def test_a_prompt_does_not_change_with_the_date(call):
    tokenizer = TOKENIZERS["chat"]()
    tokenizer.chat_template = "Today is {{ " + call + " }}. {{ messages[0].content }}"
    layout = NumberedLayout(tokenizer)
    assert layout.spelling(layout.prompt("Tea", ["tea"])).startswith("Today is 01 July 2025. Write")


def test_bullets_join_their_step_and_decimals_start_none(chat):
    tokens = chat.phrase("**Sauce:**\n   - Melt it.\n\n2. Add\n3. 1.5 cups.\n\nEnjoy")
    assert chat.steps(tokens) == ["Sauce: Melt it.", "Add", "1.5 cups."]
    assert chat.place(chat.phrase("Melt it.\n")) is None


@pytest.mark.parametrize("after", ["Enjoy", "1.", "2 cups", "**"])
def test_text_after_the_list_ends_the_output(chat, after):
    assert chat.has_strayed(chat.phrase(f"Serve.\n\n{after}"))


@pytest.mark.parametrize(
    ("items", "steps"),
    [
        (["1. Chop it.", "2. Add 1.5 cups."], ["Chop it.", "Add 1.5 cups."]),
        (["Heat it to 350. 2. Mix well. 3. Bake."], ["Heat it to 350.", "Mix well.", "Bake."]),
        (["Ingredients: leeks, salt", "2 cups water", "Sea salt", "Boil."], ["Boil."]),
        (["Prepare ingredients: cut the leeks."], ["Prepare ingredients: cut the leeks."]),
    ],
)
def test_an_output_holds_steps_only(items, steps):
    assert steps_only(items, ["2 leeks", "1 tsp sea salt"]) == steps


@pytest.mark.parametrize(("start", "end"), [("<think>\\n", "\n</think>"), ("[THINK]", "[/THINK]")])
def test_a_reasoning_block_that_the_template_opens_is_closed_before_the_first_step(start, end):
    tokenizer = AutoTokenizer.from_pretrained(SMALLER_MODEL)
    tokenizer.chat_template += f"{{{{ '{start}' }}}}"
    prompt = tokenizer.decode(NumberedLayout(tokenizer).prompt("Leek Soup", ["2 leeks"]))
    assert prompt.endswith(f"{end}\n\n1.")

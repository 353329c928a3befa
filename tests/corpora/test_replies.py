import pytest

from recipeplan.corpora.lines import steps_of_reply, without_emphasis

A, B = "Rinse the rice.", "Boil it for 12 minutes."
LIST, NEEDS = f"1. {A}\n2. {B}", "- 1 cup rice\n- salt"
REPLIES = [
    LIST,
    f"{A}\n{B}",
    f"- {A}\n- {B}",
    f"<think>\n1. Plan it.\n</think>\n\n{LIST}",
    f"So it is rice.</think>{LIST}",
    f"[THINK]Options:\n1. Fry it.\n2. No.[/THINK]{LIST}",
    f"analysisOptions:\n1. Fry it.\n2. No.assistantfinal{LIST}",
    f"<|channel|>analysis<|message|>1. Fry.<|end|><|channel|>final<|message|>{LIST}<|return|>",
    f"{LIST}<|im_end|>\n<|endoftext|><|endoftext|>",
    f"{LIST}<|eot_id|>3. Go on and on.",
    f"</s><s>{LIST}</s><pad><pad>",
    f"Of course! Here is the recipe:\n\n{LIST}\n\nEnjoy your meal!",
    f"Of course!\n\n* {A}\n* {B}\n\nEnjoy!",
    "1. **Rinse** the rice.\n2. *Boil* it for `12` minutes.",
    "1. Rinse the\n   rice.\n\n2. Boil it\nfor 12 minutes.",
    f"# Rice\n\n## Ingredients\n{NEEDS}\n\n## Instructions\n{LIST}\n\n## Tips\n1. Use a lid.",
    f"**Ingredients:**\n1. rice\n2. salt\n\n**Steps:**\n{LIST}",
    f"Ingredients:\n{NEEDS}\nInstructions:\n{LIST}",
    f"Ingredients:\n{NEEDS}\n\n{LIST}",
    f"Ingredients:\n{NEEDS}\n\nDirections:\n- {A}\n- {B}",
    f"Ingredients:\n{NEEDS}\n\n{A}\n{B}",
    f"Ingredients:\nrice\nsalt\n\nMethod:\n{A}\n{B}",
    f"Ingredients: rice, salt\n\n{LIST}",
    f"1. 1. {A}\n2. 2. {B}",
    f"1. Step 1: {A}\n2. Step 2: {B}",
    f"Sure.\n\n**Step 1:** {A}\n\n**Step 2:** {B}\n\nEnjoy!",
    f"### Step 1: Rinse\n{A}\n\n### Step 2: Boil\n{B}",
    f"1) {A} 2) {B}",
    f"**For the rice:**\n1. {A}\n\n**To finish:**\n2. {B}",
    f"1. **Prepare:**\n   - {A}\n2. **Finish:**\n   - {B}",
    f"```markdown\n{LIST}\n```",
    f"    1. {A}\n    2. {B}",
]


@pytest.mark.parametrize("reply", REPLIES)
def test_a_reply_gives_its_steps_and_nothing_else(reply):
    assert steps_of_reply(reply) == [A, B]


@pytest.mark.parametrize(
    "step", ["Mix the dry ingredients:", "Grease a 9*13 or 8*8 pan.", "Add <your sauce>."]
)
def test_a_step_stays_as_it_is(step):
    assert steps_of_reply(f"1. {step}\n2. {B}") == [step, B]


@pytest.mark.parametrize(
    "reply", ["", "<think>I wonder", "[THINK]1. Fry it.", f"Ingredients:\n{NEEDS}"]
)
def test_a_reply_may_have_no_steps(reply):
    assert steps_of_reply(reply) == []


def test_stars_that_pair_with_none_stay():
    assert without_emphasis("Stir *a " * 4000) == "Stir *a " * 4000

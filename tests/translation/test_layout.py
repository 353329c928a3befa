import pytest

from recipeplan.recipes import Procedure
from recipeplan.settings import PROFILES
from recipeplan.translation.layout import MAX_TARGET_TOKENS, TranslationLayout
from recipeplan.translation.networks import learn_vocabulary


def lines_of(recipes):
    return [line for r in recipes for line in (r.title, *r.ingredients, *r.instructions)]


@pytest.fixture(scope="module")
def tokenizer(recipes):
    return learn_vocabulary(lines_of(recipes), 400)


def test_each_problem_has_the_title_on_its_own_side(tokenizer, recipes):
    def sides(problem):
        layout = TranslationLayout(tokenizer, problem, moses=True)
        both = layout.source(recipes[0]), layout.target(recipes[0])
        return [" ".join(tokenizer.decode([token]).strip() for token in side) for side in both]

    assert sides("P1") == ["Tea <tps> tea </s>", "Brew it . <eot> Pour , hot ! </s>"]
    assert sides("P2") == ["tea </s>", "Tea <tps> Brew it . <eot> Pour , hot ! </s>"]


@pytest.mark.parametrize("moses", [False, True])
def test_text_comes_back_whole_and_cannot_pose_as_a_separator(tokenizer, moses):
    layout, steps = (
        TranslationLayout(tokenizer, "P2", moses),
        ["Sauté (gently) & don't stir.", "a <eot> b"],
    )
    title, tasks = layout.read(layout.target(Procedure.from_text("Crème", ["x"], steps)))
    assert (title, tasks[0], len(tasks)) == ("Crème", steps[0], 2)


def test_an_output_without_a_title_is_all_tasks(tokenizer, recipes):
    first, second = (TranslationLayout(tokenizer, problem, True) for problem in ("P1", "P2"))
    assert second.read(first.target(recipes[0])) == ("", recipes[0].instructions)
    assert second.read([]) == ("", [])


def test_a_target_that_is_cut_short_does_not_end(tokenizer):
    layout = TranslationLayout(tokenizer, "P1", False)
    target = layout.target(Procedure.from_text("Tea", ["tea"], ["Stir."] * 600))
    assert len(target) == MAX_TARGET_TOKENS
    assert layout.end not in target


def test_the_same_corpus_gives_the_same_vocabulary(tokenizer, recipes):
    """A resumed run learns it again."""
    assert learn_vocabulary(lines_of(recipes), 400).get_vocab() == tokenizer.get_vocab()


def test_the_paper_profile_has_the_release_s_convolutions():
    assert PROFILES["paper"].cnn.gates() == [[512, 3]] * 9 + [[1024, 3]] * 4 + [[2048, 1]] * 2

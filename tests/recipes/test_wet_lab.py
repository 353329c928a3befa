from dataclasses import replace

from recipeplan.recipes.schema import open_schema
from recipeplan.recipes.tagger import Tagger
from recipeplan.settings import ROOT

WET_LAB = open_schema(ROOT / "examples/wet-lab.toml")
REPORTS = {
    "The cells were washed twice.": "wash",
    "Samples were then gently vortexed.": "vortex",
    "Ten microlitres are pipetted into each well.": "pipette",
    "The tubes were spun down briefly.": "spin",
    "After thawing, the lysate was centrifuged.": "centrifuge",
    "Seawater was sampled and filtered at once.": "filter",
    "We incubated the plates overnight.": "incubate",
    "Rinsed with water.": "rinse",
}
REMARKS = [
    "The tube should not be vortexed.",
    "The pellet will be washed later.",
    "It turns blue when the dye is added.",
    "Frozen cells are fragile.",
    "Do not vortex.",
]


def test_a_reported_step_has_its_verb_only_if_the_schema_says_so():
    assert [tag.verb for tag in Tagger(WET_LAB).tags(REPORTS)] == list(REPORTS.values())
    assert set(Tagger(replace(WET_LAB, passive=False)).stages(REPORTS)) == {"remark"}


def test_a_remark_in_the_passive_is_still_a_remark():
    assert Tagger(WET_LAB).stages(REMARKS) == ["remark"] * len(REMARKS)


def test_a_command_comes_before_a_report():
    (found,) = Tagger(WET_LAB).tags(["Once the beads are washed, add the buffer."])
    assert found == ("adding", "add")

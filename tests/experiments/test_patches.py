"""A changed decoder's text is never stored as ours."""

import pytest
import torch

from recipeplan.corpora.paper_examples import paper_examples
from recipeplan.decoding import beam, guard, neurologic, plan_aware, strict
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import cases, liu, toy
from recipeplan.experiments.outputs import outputs, outputs_job
from recipeplan.experiments.own_systems import own_decoder
from recipeplan.experiments.patches import EDITED, PINNED, TRANSLATING, find_patches
from recipeplan.experiments.run import Run
from recipeplan.experiments.translating import Entry, translations_job
from recipeplan.models import classifier
from recipeplan.settings import METHODS
from recipeplan.writing import guides, methods, rules

EVERY = " ".join([*METHODS, TRANSLATING])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run.open(runs=tmp_path_factory.mktemp("runs"))


def patched_methods():
    return {method for method in EVERY.split() if find_patches(method)}


def key(run, decoder, **changes):
    return outputs_job(run, own_decoder(run, decoder, 100, **changes)[1]).key


def test_the_library_is_unpatched_even_with_far_more_noise_than_a_processor_adds(monkeypatch):
    assert patched_methods() == set(), "if the change is meant, see PINNED in patches.py"
    exact, noise = toy._logits, torch.Generator().manual_seed(0)

    def noisy(seed, count):
        return (
            torch.tensor(exact(seed, count)) + 1e-4 * torch.randn(count, generator=noise)
        ).tolist()

    monkeypatch.setattr(toy, "_logits", noisy)
    assert patched_methods() == set()


@pytest.mark.parametrize(
    ("owner", "name", "changed"),
    [
        (plan_aware, "equation_3", "plan-aware"),
        (guides.ClassifierGuide, "score", "plan-aware strict checked"),
        (beam.BeamSearch, "is_settled", "beam neurologic translation"),
        (neurologic.NeuroLogic, "order", "neurologic translation"),
        (rules.RecipeRules, "score", "strict"),
        (guard.Guard, "ban", EVERY),
    ],
)
def test_a_patch_is_seen_though_the_toy_text_stays(monkeypatch, owner, name, changed):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: original(*given))
    assert patched_methods() == set(changed.split())


@pytest.mark.parametrize(
    ("owner", "name", "method"),
    [
        (classifier, "MAX_TOKENS", "plan-aware"),
        (classifier, "_TOKENS", "plan-aware"),
        (strict, "MIN_STEP_TOKENS", "strict"),
    ],
)
def test_so_is_a_constant(monkeypatch, owner, name, method):
    monkeypatch.setattr(owner, name, 1)
    assert [path.rpartition(".")[2] for path in find_patches(method)] == [name]


@pytest.mark.parametrize(
    ("owner", "name", "edit", "method"),
    [
        (plan_aware, "equation_3", lambda p, f, alpha: p + alpha * f, "plan-aware"),
        (beam.BeamSearch, "is_settled", lambda self: True, "beam"),
        (neurologic.NeuroLogic, "order", lambda self, pool: pool, "neurologic"),
        (neurologic.NeuroLogic, "wanted", lambda self, hypothesis: [], "neurologic"),
        *((guard.Guard, "ban", lambda self, batch, log_probs: None, method) for method in PINNED),
    ],
)
def test_an_edit_of_the_source_shows_on_the_toy_model(monkeypatch, owner, name, edit, method):
    monkeypatch.setattr(getattr(owner, name), "__code__", edit.__code__)
    assert list(find_patches(method)) == [EDITED]


def test_a_patch_leaves_our_keys_and_refuses_to_fill_them(run, monkeypatch):
    (ours,) = liu.table_4_systems(run)["Beam"]
    (unstored,) = liu.table_4_systems(run.changed(beams=2, alpha=0.5))["Beam"]
    recorded, before = outputs(run, ours), outputs_job(run, unstored).key
    monkeypatch.setattr(beam.BeamSearch, "order", lambda self, pool: pool)
    assert outputs(run, ours) == recorded
    assert outputs_job(run, unstored).key == before
    for job in (
        outputs_job(run, unstored),
        cases.cases_job(run, paper_examples("liu")[:1]),
        translations_job(run.changed(translation_beams=2), Entry("bart", "P1")),
    ):
        with pytest.raises(RecipeplanError, match=r"changed \(decoding.beam.BeamSearch.order\)"):
            run.folder(job)
        assert not run.store.find(job)


def test_each_patch_and_each_rule_has_a_key_of_its_own(run, monkeypatch):
    ours = outputs_job(run, liu.table_4_systems(run)[liu.PLAN_AWARE][0]).key
    keys = [
        ours,
        key(run, "greedy"),
        key(run, lambda c: c.log_probs),
        key(run, lambda c: -c.tokens),
    ]
    with monkeypatch.context() as patching:
        for patch in (lambda r: methods.stepwise(r, methods.greedy), methods.DECODERS["top-k"]):
            patching.setitem(methods.DECODERS, "plan-aware", patch)
            keys.append(key(run, "plan-aware"))
            name, system = own_decoder(run, "plan-aware", 100)
            assert name.startswith("Yours: plan-aware, patched")
            assert not any(run.store.variants(outputs_job(run, system), "recipes"))
    assert len(set(keys)) == len(keys)
    assert key(run, "plan-aware") == key(run, "plan-aware", alpha=0.5) == ours


@pytest.mark.parametrize(
    ("decoder", "changes", "cause"),
    [
        ("plan-aware", {"alpha": 2}, "not a valid value for alpha"),
        ("beam", {"alpha": 0.3}, "takes no_repeat, beams, but not alpha"),
        ("bean", {}, "neither a rule nor one of"),
    ],
)
def test_a_change_that_means_nothing_is_refused(run, decoder, changes, cause):
    with pytest.raises(RecipeplanError, match=cause):
        own_decoder(run, decoder, 8, **changes)

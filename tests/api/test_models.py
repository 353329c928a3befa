"""What ``model=``, ``dtype=`` and ``rule=`` take."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import recipeplan
from recipeplan.cli import main
from recipeplan.models.generator import Generator
from recipeplan.runtime.devices import Placement


def steps(**options):
    found = recipeplan.generate("Dip", ["salt"], plan=["mixing"], max_new_tokens=8, **options)
    return found.instructions


def test_a_loaded_model_writes_what_its_folder_does_and_is_left_as_it_was(any_model):
    model, tokenizer = (
        kind.from_pretrained(any_model) for kind in (AutoModelForCausalLM, AutoTokenizer)
    )
    before = repr(model)
    options = {"method": "beam", "device": "cpu"}
    assert steps(model=(model, tokenizer), **options) == steps(model=any_model, **options) != []
    assert repr(model) == before

    recipe = recipeplan.Procedure.from_text("Dip", ["salt"], ["Stir it."])
    ours, theirs = (
        recipeplan.score([recipe], [["Stir."]], metrics=["perplexity"], model=one, device="cpu")
        for one in ((model, tokenizer), any_model)
    )
    assert ours["perplexity"].value == pytest.approx(theirs["perplexity"].value, rel=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        "https://example.org/a/model",
        "./no/such/folder",
        __file__,
        "",
        7,
        ("a", "b"),
        torch.nn.Linear(1, 1),
    ],
)
def test_anything_else_is_told_what_is_accepted(model):
    with pytest.raises(recipeplan.RecipeplanError, match=r"Give a hub id.*\(model, tokenizer\)"):
        steps(model=model)


def test_in_bfloat16_the_logits_and_the_rotary_frequencies_stay_in_float32(any_model):
    model = Generator.load(any_model, Placement("cpu", "bfloat16")).model
    logits = model(torch.tensor([[5, 6]])).logits
    assert model.dtype == torch.bfloat16
    assert logits.dtype == model.model.rotary_emb.inv_freq.dtype == torch.float32
    assert not logits.equal(logits.bfloat16().float())


def test_the_command_takes_a_device_and_a_type(any_model, capsys):
    command = ["generate", "--title", "Dip", "--ingredient", "salt", "--model", str(any_model)]
    command += ["--plan", "final", "--method", "plan-aware", "--max-new-tokens", "3", "--json"]
    assert main([*command, "--device", "cpu", "--dtype", "bfloat16"]) == 0
    assert main([*command, "--device", "tpu"]) == 2
    assert "unknown device 'tpu'" in capsys.readouterr().err


def test_a_rule_takes_the_place_of_a_method():
    def no_salt(candidates: recipeplan.Candidates):
        has_salt = torch.tensor([["salt" in step for step in row] for row in candidates.steps])
        return candidates.log_probs - 100 * has_salt.to(candidates.log_probs)

    greedy = steps(model="small", method="greedy")
    assert steps(model="small", rule=lambda candidates: candidates.log_probs) == greedy
    assert steps(model="small", rule=no_salt, candidates=1) == greedy
    assert "salt" in greedy[0] and "salt" not in " ".join(steps(model="small", rule=no_salt))


def test_a_rule_that_gives_the_log_probabilities_is_a_beam_search_of_that_many_beams(any_model):
    def plain(candidates):
        return candidates.log_probs

    ruled = steps(model=any_model, rule=plain, beams=3, candidates=6)
    assert ruled == steps(model=any_model, method="beam", beams=3)
    assert ruled != steps(model=any_model, rule=plain)


def test_equation_3_is_one_line_as_a_rule():
    def steps(**options):
        return recipeplan.generate(
            "Dip", ["salt"], plan=["pre-processing"], max_new_tokens=8, **options
        )

    def rule(candidates):
        assert (candidates.recipes[0].title, candidates.plans) == ("Dip", [[1]])
        assert candidates.stage_log_probs.shape == (1, 5, 7) and candidates.positions[0] <= 1
        return 0.1 * candidates.log_probs + 0.9 * candidates.planned_log_probs

    guided = steps(model="small", alpha=0.9)
    assert steps(model="small", rule=rule) == guided != steps(model="small", method="greedy")
    assert steps(model="small", rule=rule, scorer=lambda steps, _: [1] * len(steps)) != guided


def test_a_source_that_bart_would_cut_is_refused():
    with pytest.raises(recipeplan.RecipeplanError, match=r"too long: \d+ tokens.*takes 384"):
        recipeplan.generate("Dip", ["salt " * 400], model="bart")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": lambda c: c.log_probs[0]}, r"shape \[1, 5\], not \[5\]"),
        ({"scorer": "fast"}, "scorer must be a function"),
        ({"beams": 0}, "beams must be more than 0"),
        ({"method": "adapter"}, "weights of its own, which this model lacks"),
        ({"rule": lambda c: None}, "a score for each candidate"),
        ({"rule": lambda c: c.log_probs, "method": "beam"}, "takes the place of a method"),
    ],
)
def test_a_mistaken_option_is_named(any_model, options, message):
    with pytest.raises(recipeplan.RecipeplanError, match=message):
        steps(model=any_model, **options)

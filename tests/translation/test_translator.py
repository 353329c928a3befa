"""What must hold for each of the five architectures."""

import json
from itertools import chain

import pytest
import torch
from transformers import BatchEncoding

from recipeplan.cli import main
from recipeplan.decoding.beam import BeamSearch, by_beams
from recipeplan.decoding.loop import decode
from recipeplan.runtime.devices import Placement
from recipeplan.runtime.files import read_rows
from recipeplan.training.loop import train
from recipeplan.translation.translator import Translator, teacher_forced


@pytest.fixture(scope="module")
def trained(task, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train(task, settings, folder)
    return folder


@pytest.fixture(scope="module")
def untrained(task, device):
    torch.manual_seed(0)
    return task.start()[0].to(device).eval()


def logits(model, *pairs):
    inputs = dict(BatchEncoding(teacher_forced(model.config, pairs)).to(model.device))
    labels = inputs.pop("labels")
    with torch.no_grad():
        return [
            row[wanted >= 0] for row, wanted in zip(model(**inputs).logits, labels, strict=True)
        ]


def test_it_overfits_a_few_examples_and_reloads(trained, recipes):
    translator = Translator.load(trained)
    batch = chain.from_iterable(translator.translate(recipes, 3, 30, 64))
    assert [(one.title, one.instructions, one.truncated) for one in sorted(batch)] == [
        (r.title, r.instructions, False) for r in recipes
    ]

    curve = [point["validation"] for point in read_rows(trained / "curve.jsonl")]
    bits, _, characters = map(sum, zip(*map(translator.likelihood, recipes), strict=True))
    assert curve[0] > curve[-1] == pytest.approx(bits / characters, abs=1e-3)
    assert characters == len("Tea Brew it. Pour, hot!Rice Pot Boil rice.")


def test_all_that_has_ended_is_kept_for_a_length_penalty_to_rank(trained, recipes):
    ((candidates,),) = Translator.load(trained).hypotheses(recipes[:1], 3, 30, 64)
    assert len({tuple(one.output.tokens) for one in candidates}) == len(candidates) >= 3
    assert all(
        one.length == len(one.output.tokens) + 1 - one.output.truncated for one in candidates
    )


def test_one_loaded_model_solves_either_problem(trained):
    translator = Translator.load(trained)
    other = translator.solving("P1")
    assert other.model is translator.model
    assert (translator.layout.writes_title, other.layout.writes_title) == (True, False)


def test_generate_returns_the_title_that_it_wrote(trained, capsys):
    arguments = ["--model", str(trained), "--ingredient", "tea", "--json"]
    assert main(["generate", *arguments, "--max-new-tokens", "30"]) == 0
    assert json.loads(capsys.readouterr().out)["title"] == "Tea"


def test_it_writes_a_title_alone_and_can_avoid_a_word(trained, recipes):
    translator = Translator.load(trained)
    assert translator.titles(recipes, 64) == ["Tea", "Rice Pot"]
    assert "pot" not in translator.titles(recipes, 64, ["pot"])[1].lower().split()


def test_no_decoder_sees_later_tokens(untrained):
    (before,), (after,) = (
        logits(untrained, ([9, 8, 1], [20, 21, last, 23, 24])) for last in (22, 50)
    )
    torch.testing.assert_close(before[:3], after[:3])
    assert not torch.allclose(before[3:], after[3:])


def test_padding_changes_nothing(untrained):
    short, long = ([9, 1], [20, 21]), ([*range(30, 45), 1], [22, 23, 24, 25])
    torch.testing.assert_close(logits(untrained, short, long)[0], logits(untrained, short)[0])


def test_beam_search_scores_its_output_as_one_whole_pass_does(untrained):
    sources = [[9, 1], [*range(30, 45), 1], [7, 8, 1]]
    searches = [BeamSearch(4, limit, set()) for limit in (4, 20, 11)]
    list(decode(untrained, sources, searches.__getitem__, by_beams, 20, 4, 8))
    for source, one in zip(sources, searches, strict=True):
        output = one.output()
        (found,) = logits(untrained, (source, output.tokens))
        expected = found.log_softmax(-1)[range(len(found)), output.tokens].sum()
        assert one.finished[0].log_prob == pytest.approx(float(expected), abs=1e-3)


def test_in_bfloat16_the_logits_stay_in_float32(trained):
    model = Translator.load(trained, Placement("cpu", "bfloat16")).model
    logits = model(**teacher_forced(model.config, [([5, 6], [7, 8])]) | {"labels": None}).logits
    assert logits.dtype == torch.float32 and not logits.equal(logits.bfloat16().float())


def test_its_files_have_the_user_s_umask(trained):
    assert len({path.stat().st_mode for path in trained.iterdir() if path.is_file()}) == 1

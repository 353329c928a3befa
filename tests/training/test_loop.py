from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, TrainerCallback

from recipeplan.errors import RecipeplanError
from recipeplan.models.generator import Generator
from recipeplan.models.loading import load_trained
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import read_rows
from recipeplan.settings import Settings, Training
from recipeplan.training import loop, tasks

BASES = {
    "generator": (AutoModelForCausalLM, "openai-community/gpt2"),
    "planner": (AutoModelForSeq2SeqLM, "facebook/bart-base"),
    "classifier": (AutoModel, "distilbert/distilbert-base-uncased"),
}


def make_task(role, recipes, schema):
    if role == "generator":
        return tasks.generator_task(recipes, {})
    if role == "planner":
        return tasks.planner_task(recipes, schema, {})
    return tasks.classifier_task(recipes, schema, 1, 0, {})


class KeepModel(TrainerCallback):
    def on_train_end(self, args, state, control, model, **kwargs):
        self.model = model


class KillAt(TrainerCallback):
    def __init__(self, step):
        self.step, self.seen = step, []

    def on_step_begin(self, args, state, control, **kwargs):
        self.seen.append(state.global_step)
        if state.global_step == self.step:
            raise KeyboardInterrupt


@pytest.mark.parametrize("role", BASES)
def test_a_reloaded_adapter_computes_what_was_trained(
    role, tiny_base, toy_recipes, schema, tmp_path
):
    task, kept = make_task(role, toy_recipes, schema), KeepModel()
    settings = Training(tiny_base(*BASES[role]), 1, 4, 1e-2, 0, lora_rank=2)
    loop.train(task, settings, tmp_path, callbacks=[kept])

    torch.manual_seed(1)  # whatever the adapter left out would now be drawn differently
    model, tokenizer = load_trained(task.auto_class, tmp_path, **task.options)
    batch = task.collate(tokenizer, task.examples(tokenizer, tmp_path).to_list()[:3])
    batch = {k: v.to(model.device) if torch.is_tensor(v) else v for k, v in batch.items()}
    with torch.no_grad():
        expected = kept.model.eval()(**batch).logits
    torch.testing.assert_close(model(**batch).logits, expected, atol=2e-3, rtol=0)
    assert (tmp_path / "adapter_model.safetensors").stat().st_size < 50_000


@pytest.mark.parametrize(("lora_rank", "killed", "saved"), [(0, 6, 6), (2, 2, 2), (0, 4, 3)])
def test_killed_mid_epoch_and_resumed_it_ends_with_the_unbroken_weights(
    lora_rank, killed, saved, tiny_base, toy_recipes, schema, tmp_path, monkeypatch
):
    task = make_task("classifier", toy_recipes, schema)
    settings = Training(tiny_base(*BASES["classifier"]), 2, 10, 1e-2, 1, lora_rank=lora_rank)
    unbroken, broken = tmp_path / "unbroken", tmp_path / "broken"
    loop.train(task, settings, unbroken)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        loop.train(task, settings, broken, callbacks=[KillAt(killed)])
    (broken / "scratch" / "checkpoint-7").mkdir()  # as if the kill came during a save
    resumed = KillAt(None)
    loop.train(task, settings, broken, callbacks=[resumed])

    assert resumed.seen == list(range(saved, 8))
    (weights,) = (path.name for path in unbroken.glob("*.safetensors"))
    torch.testing.assert_close(load_file(broken / weights), load_file(unbroken / weights))


def test_a_spoilt_checkpoint_is_passed_over(tiny_base, toy_recipes, schema, tmp_path, monkeypatch):
    settings = Training(tiny_base(*BASES["classifier"]), 1, 4, 1e-2, 1, lora_rank=2)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        task = make_task("classifier", toy_recipes, schema)
        loop.train(task, settings, tmp_path, callbacks=[KillAt(3)])
    root = tmp_path / "scratch"
    (root / "checkpoint-3" / "optimizer.pt").write_text("spoilt")
    assert loop.last_checkpoint(root) == str(root / "checkpoint-2")


def test_the_device_s_batch_size_changes_no_update(tiny_base, toy_recipes, schema, tmp_path):
    task = make_task("planner", toy_recipes, schema)
    settings = Training(tiny_base(*BASES["planner"]), 1, 6, 1e-2, 0, lora_rank=2)
    for size in (2, 6):
        loop.train(task, settings, tmp_path / str(size), device_batch_size=size)
    losses = [[row["loss"] for row in read_rows(tmp_path / n / "losses.jsonl")] for n in "26"]
    assert losses[0] == pytest.approx(losses[1], abs=2e-4)


class SmallCard(TrainerCallback):
    def on_step_begin(self, args, state, control, **kwargs):
        if state.global_step == 1 and args.per_device_train_batch_size > 2:
            raise torch.OutOfMemoryError


def test_out_of_memory_it_goes_on_in_smaller_passes_to_the_same_weights(
    tiny_base, toy_recipes, schema, tmp_path, monkeypatch
):
    """The loader's worker processes change nothing either."""
    task = make_task("planner", toy_recipes, schema)
    settings = Training(tiny_base(*BASES["planner"]), 1, 4, 1e-3, 0, lora_rank=2)
    assert loop.train(task, settings, tmp_path / "large") == 4
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_loaders", lambda device: 1)
    assert loop.train(task, settings, tmp_path / "small", callbacks=[SmallCard()]) == 2
    weights = (load_file(tmp_path / n / "adapter_model.safetensors") for n in ("large", "small"))
    torch.testing.assert_close(*weights, atol=1e-4, rtol=1e-2)


def test_an_adapter_on_a_random_model_is_refused_before_training(toy_recipes, schema, tmp_path):
    settings = Training(BASES["generator"][1], 1, 4, 1e-2, 0, lora_rank=2, tiny=True)
    with pytest.raises(RecipeplanError, match="set lora_rank=0"):
        loop.train(make_task("generator", toy_recipes, schema), settings, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_card_that_holds_no_example_is_named(tiny_base, toy_recipes, schema, tmp_path):
    class NoRoom(TrainerCallback):
        def on_step_begin(self, *args, **kwargs):
            raise torch.OutOfMemoryError

    settings = Training(tiny_base(*BASES["classifier"]), 1, 2, 1e-3, 0)
    with pytest.raises(RecipeplanError, match="too little memory to train"):
        loop.train(
            make_task("classifier", toy_recipes, schema), settings, tmp_path, callbacks=[NoRoom()]
        )


@pytest.mark.parametrize("killed", [None, 3])
def test_the_weights_with_the_least_validation_loss_are_kept(
    killed, tiny_base, toy_recipes, schema, tmp_path, monkeypatch
):
    seen = []

    def validate(model, tokenizer):
        seen.append(model.classifier.bias.detach().clone())
        return abs(len(seen) - 2)

    task = replace(make_task("classifier", toy_recipes, schema), validate=validate)
    settings = Training(tiny_base(*BASES["classifier"]), 1, 8, 1e-2, 0)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    if killed:
        with pytest.raises(KeyboardInterrupt):
            loop.train(task, settings, tmp_path, callbacks=[KillAt(killed)])
    loop.train(task, settings, tmp_path)
    assert [row["validation"] for row in read_rows(tmp_path / "curve.jsonl")] == [1, 0, 1, 2, 3]
    kept = load_file(tmp_path / "model.safetensors")["classifier.bias"]
    assert kept.equal(seen[1].cpu()) and not kept.equal(seen[-1].cpu())


def test_a_generator_that_is_told_the_plan_follows_the_one_that_it_is_given(
    tiny_base, toy_recipes, schema, tmp_path
):
    """The title says nothing here, so only the plan can tell the recipes apart."""
    rows = [row | {"title": "Dish"} for row in toy_recipes if row["ingredients"] == ["flour"]]
    settings = Training(tiny_base(*BASES["generator"]), 150, 3, 1e-2, 5)
    loop.train(tasks.generator_task(rows, {}, schema), settings, tmp_path)
    model, recipe = Generator.load(tmp_path), Procedure.from_text("Dish", ["flour"])
    greedy = Settings().decoding("greedy", max_new_tokens=40)
    bowl, _, roast = rows
    written = model.write_all([recipe] * 2, [bowl["plan"], roast["plan"]], greedy)
    for one, row in zip(written, (bowl, roast), strict=True):
        assert one.instructions == [step.lower() for step in row["instructions"]]
    with pytest.raises(RecipeplanError, match="plan of 16 steps"):
        model.prompt(recipe, [2] * 16, greedy)

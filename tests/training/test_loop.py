import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, TrainerCallback

from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import load_trained
from recipeplan.runtime.files import read_rows
from recipeplan.settings import Training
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
    batch = task.collator(tokenizer)(task.examples(tokenizer, tmp_path).to_list()[:3])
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


def test_a_spoilt_checkpoint_is_passed_over_and_an_unlisted_one_is_not(
    tiny_base, toy_recipes, schema, tmp_path, monkeypatch
):
    settings = Training(tiny_base(*BASES["classifier"]), 1, 4, 1e-2, 1, lora_rank=2)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        task = make_task("classifier", toy_recipes, schema)
        loop.train(task, settings, tmp_path, callbacks=[KillAt(3)])
    root = tmp_path / "scratch"
    (root / "checkpoint-3" / "optimizer.pt").write_text("spoilt")
    (root / "checkpoint-2" / "whole").write_text("")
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


def test_a_card_that_holds_no_example_is_named(tiny_base, toy_recipes, schema, tmp_path):
    class NoRoom(TrainerCallback):
        def on_step_begin(self, *args, **kwargs):
            raise torch.OutOfMemoryError

    settings = Training(tiny_base(*BASES["classifier"]), 1, 2, 1e-3, 0)
    with pytest.raises(RecipeplanError, match="too little memory to train"):
        loop.train(
            make_task("classifier", toy_recipes, schema), settings, tmp_path, callbacks=[NoRoom()]
        )


def test_without_the_optimiser_s_state_it_keeps_its_place_in_the_schedule(
    tiny_base, toy_recipes, schema, tmp_path, monkeypatch
):
    class Rates(TrainerCallback):
        def __init__(self):
            self.seen = []

        def on_pre_optimizer_step(self, args, state, control, optimizer, **kwargs):
            self.seen.append(optimizer.param_groups[0]["lr"])

    task, whole, rest = make_task("classifier", toy_recipes, schema), Rates(), Rates()
    settings = Training(tiny_base(*BASES["classifier"]), 2, 10, 1e-2, 1, lora_rank=2)
    loop.train(task, settings, tmp_path / "unbroken", callbacks=[whole])
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        loop.train(task, settings, tmp_path, callbacks=[KillAt(2)])
    (tmp_path / "scratch" / "checkpoint-2" / "optimizer.pt").unlink()
    loop.train(task, settings, tmp_path, callbacks=[rest])
    assert rest.seen == whole.seen[2:]

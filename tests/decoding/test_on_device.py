"""What can be shown of the GPU path on any machine."""

from copy import deepcopy
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from transformers import GPT2Config

from recipeplan.decoding import core, engines, loop
from recipeplan.decoding.beam import BeamSearch
from recipeplan.decoding.core import Batch, NoRepeatNGram, prefill, reorder, select, step
from recipeplan.decoding.engines import open_engine
from recipeplan.decoding.neurologic import NeuroLogic, PhraseTable, Tuning
from recipeplan.decoding.rules import Guide, greedy, plan_aware, top_k


def one_token(batch, tokens):
    log_probs = step(batch, tokens)
    NoRepeatNGram(3, log_probs[0, 0] < 0).ban(batch, log_probs)
    _, parents, tokens = select(*log_probs.topk(4), 2)
    reorder(batch, parents)
    return tokens


def started(model, prompts):
    batch = Batch.empty(open_engine(model, 30), 30)
    return batch, one_token(batch, prefill(batch, prompts))


@torch.no_grad()
def test_a_token_needs_no_value_of_any_tensor(model, prompts):
    """The meta device has shapes alone, and so refuses any branch on data."""
    batch, tokens = started(deepcopy(model).to("meta"), prompts)
    assert one_token(batch, tokens).shape == (len(prompts), 2)
    assert batch.seen.is_meta and batch.seen.shape[2] % 64 == 0


@torch.no_grad()
def test_a_token_compiles_as_one_graph(model, prompts):
    compiled = torch.compile(one_token, fullgraph=True, backend="eager")
    assert compiled(*started(model, prompts)).equal(one_token(*started(model, prompts)))


class Reads(TorchFunctionMode):
    """Treats what a model gives, and all that is made of it, as if it were on a GPU."""

    BACK = frozenset(
        {"cpu", "tolist", "item", "nonzero", "__bool__", "__int__", "__float__", "numpy"}
    )

    def __init__(self):
        super().__init__()
        self.count = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        result, name = function(*arguments, **(options or {})), function.__name__
        given = tree_leaves((arguments, options))
        if not (name == "log_softmax" or any(getattr(x, "far", False) for x in given)):
            return result
        if name in self.BACK:
            self.count += 1
            return result.clone() if name == "cpu" else result
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            tensor.far = True
        return result


class Indifferent(Guide):
    def score(self, steps, stages):
        return torch.zeros(len(steps), 7).log_softmax(1)[:, 0]


@pytest.mark.parametrize(
    ("method", "most"),
    [("greedy", 1), ("top-k", 1), ("plan-aware", 4), ("beam", 1), ("neurologic", 1)],
)
def test_the_host_reads_few_times_a_token(model, prompts, write, search, method, most):
    """Plan-aware also reads the candidates' log probabilities, and the guide's two answers."""
    rules = {"greedy": greedy, "top-k": top_k(0), "plan-aware": plan_aware(Indifferent(), 0.5)}
    passes = []
    with model.register_forward_hook(lambda *_: passes.append(1)), Reads() as reads:
        if method == "beam":
            search(model, prompts, [BeamSearch(3, 12, {0}) for _ in prompts], at_once=4)
        elif method == "neurologic":
            table = PhraseTable([[[[3]], [[4, 5]]]], torch.zeros(12, device=model.device).bool())
            search(
                model, prompts, [NeuroLogic(table, 0, Tuning(), 0, 3, 12, {0}) for _ in prompts], 4
            )
        else:
            write(model, prompts, rules[method], 12, plans=[[0]] * len(prompts), rows=4)
    assert 12 < len(passes) <= reads.count <= most * len(passes)


def test_a_batch_is_halved_when_apple_s_gpu_is_full(model, prompts, write, monkeypatch):
    def small_gpu(batch, tokens):
        if len(tokens) > 2:
            raise RuntimeError(message)
        return step(batch, tokens)

    expected, message = write(model, prompts, greedy, 5), "MPS backend out of memory (MPS allocated"
    monkeypatch.setattr(loop, "step", small_gpu)
    assert write(model, prompts, greedy, 5) == expected
    message = "any other fault"
    with pytest.raises(RuntimeError, match=message):
        write(model, prompts, greedy, 5)


def test_a_gpu_s_plain_attention_changes_no_token(model, prompts, write, search, monkeypatch):
    def written(model):
        searches = [BeamSearch(3, 12, {0}) for _ in prompts]
        return write(model, prompts, greedy, rows=4), search(model, prompts, searches, at_once=4)

    fused, plain = deepcopy(model), deepcopy(model)
    fused.set_attn_implementation("sdpa")
    monkeypatch.setattr(engines, "_PLAIN_ATTENTION", set())
    expected = written(fused)
    engines._PLAIN_ATTENTION.add((model.config.model_type, model.device.type, torch.float32))
    monkeypatch.setattr(engines, "row_bucket", lambda rows, _: rows + 1)  # a GPU has spare rows
    assert written(plain) == expected and plain.config._attn_implementation == "eager"


def test_a_gpu_meets_few_shapes():
    gpu = torch.device("cuda")
    assert len({core.row_bucket(rows, gpu) for rows in range(1, 1025)}) == 36
    assert all(rows <= core.row_bucket(rows, gpu) <= 1.25 * rows for rows in range(1, 1025))
    assert len({core.bucket(columns, gpu) for columns in range(1, 1025)}) == 16


def test_the_batch_grows_with_free_memory_and_fits_in_it(monkeypatch):
    gpt2 = SimpleNamespace(config=GPT2Config(), dtype=torch.bfloat16, device=torch.device("cuda"))
    cache_bytes = 2 * 12 * 768 * 2 * 700
    for free in (8e9, 24e9, 80e9):
        monkeypatch.setattr(loop, "free_bytes", lambda device, free=free: free)
        assert 0.5 * free < loop.rows_that_fit(gpt2, 700) * cache_bytes < 0.6 * free

import random

import torch

from recipeplan.decoding.batch import Batch


def test_after_any_forks_and_drops_each_row_predicts_as_it_would_alone(model, prompts, monkeypatch):
    monkeypatch.setattr("recipeplan.decoding.batch._RECENT_COLUMNS", 2)
    stream, rows = random.Random(0), [list(prompt) for prompt in prompts]
    batch = Batch(model, prompts, new_tokens=12, forks=2)
    for _ in range(12):
        parents = stream.choices(range(len(rows)), k=stream.randint(2, 12))
        tokens = [stream.randrange(12) for _ in parents]
        batch.advance(parents, tokens)
        rows = [[*rows[parent], token] for parent, token in zip(parents, tokens, strict=True)]
        for row, candidates in zip(rows, batch.top(12), strict=True):
            alone = model(torch.tensor([row], device=model.device)).logits[0, -1].log_softmax(-1)
            found = torch.tensor([log_prob for _, log_prob in sorted(candidates)])
            torch.testing.assert_close(found, alone.detach().cpu(), atol=1e-3, rtol=0)

import math
from collections import Counter

import pytest

from recipeplan.decoding.batch import Candidate
from recipeplan.decoding.stepwise import Greedy, TopK, decode


def test_batched_greedy_equals_transformers_one_at_a_time(model, prompts, library_generate):
    limits = [20, 3, 20, 11, 20, 1]
    outputs = decode(model, prompts, limits, {0}, Greedy())
    for prompt, limit, output in zip(prompts, limits, outputs, strict=True):
        assert output.tokens == library_generate(model, prompt, limit)
        assert output.truncated == (len(output.tokens) == limit)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(model, prompts):
    def sampled(some, seed):
        return decode(model, some, [15] * len(some), {0}, TopK(5, seed, some))

    assert sampled(prompts, 1) == [sampled([prompt], 1)[0] for prompt in prompts]
    assert sampled(prompts, 1) != sampled(prompts, 2)


def test_top_k_draws_in_proportion_to_probability():
    sampler, options = TopK(2, 0, [[1]]), [Candidate(7, math.log(0.3)), Candidate(8, math.log(0.1))]
    drawn = Counter(sampler.choose([0], [options])[0] for _ in range(4000))
    assert drawn[7] / 4000 == pytest.approx(0.75, abs=0.03)

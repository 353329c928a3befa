from itertools import chain

import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM

from recipeplan.decoding.beam import by_beams
from recipeplan.decoding.layout import Layout, Place, Prompt, Transcript
from recipeplan.decoding.loop import decode
from recipeplan.decoding.rules import by_rule


@pytest.fixture(scope="module", params=["absolute positions", "rotary positions"])
def model(request, device):
    """A random model over 12 tokens, with weights large enough for its context to matter."""
    torch.manual_seed(0)
    shared = {"vocab_size": 12, "initializer_range": 0.3, "bos_token_id": 0, "eos_token_id": 0}
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    if request.param == "absolute positions":
        made = GPT2LMHeadModel(GPT2Config(**shared, **sizes, tie_word_embeddings=False))
    else:
        config = LlamaConfig(**shared, **sizes, intermediate_size=32, num_key_value_heads=2)
        made = LlamaForCausalLM(config)
    return made.to(device).eval()


@pytest.fixture(scope="session")
def prompts():
    generator = torch.Generator().manual_seed(0)
    return [torch.randint(1, 12, (n,), generator=generator).tolist() for n in (2, 15, 7, 1, 9, 4)]


@pytest.fixture(scope="session")
def library_generate():
    """What transformers writes for one prompt, without the stop token."""

    def generate(model, prompt, limit, **options):
        ids = torch.tensor([prompt], device=model.device)
        output = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=limit,
            pad_token_id=0,
            **options,
        )
        return [token for token in output[0, len(prompt) :].tolist() if token != 0]

    return generate


class Letters(Layout):
    """Token 0 stops, token 1 ends a step, and each other token is a word."""

    stop_ids = frozenset({0})
    prompt = target = step_break = None

    def place(self, tokens, prompt=None):
        steps = [[]]
        for token in tokens:
            if token != 1:
                steps[-1].append(token)
            elif steps[-1]:
                steps.append([])
        return Place(len(steps) - 1, steps[-1])

    def spelling(self, tokens):
        return "".join(f" {'..abcdefghij'[token]}" if token > 1 else "\n" for token in tokens)

    def text(self, tokens):
        return " ".join(self.spelling(tokens).split())

    def steps(self, tokens):
        return [step.strip() for step in self.spelling(tokens).split("\n") if step]

    def phrase(self, text):
        return [2]


@pytest.fixture(scope="session")
def layout():
    return Letters()


@pytest.fixture(scope="session")
def write(layout):
    """Each prompt's output under a rule."""

    def write(model, prompts, rule, limits=25, width=5, plans=None, bans=None, rows=None):
        limits = [limits] * len(prompts) if isinstance(limits, int) else limits

        def start(n):
            return Transcript(
                layout, Prompt(None, plans[n] if plans else (), prompts[n], limits[n]), bans
            )

        ended = decode(model, prompts, start, by_rule(rule, width), max(limits), rows=rows)
        return [one.output() for _, one in sorted(chain.from_iterable(ended))]

    return write


@pytest.fixture(scope="session")
def search():
    """Each prompt's output under its own beam search."""

    def search(model, prompts, searches, at_once=64, choose=by_beams):
        beams, limit = searches[0].beams, searches[0].limit
        list(decode(model, prompts, searches.__getitem__, choose, limit, beams, at_once * beams))
        return [one.output() for one in searches]

    return search

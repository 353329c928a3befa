import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM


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

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers.pytorch_utils import Conv1D

from recipeplan.models.packing import pack_adapted_layers, pack_linear_layers

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="no oneDNN")


def test_packed_layers_compute_the_same():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 12), Conv1D(5, 12), torch.nn.Linear(5, 3, False))
    inputs = torch.randn(4, 7, 8)[:, -2:]
    with torch.inference_mode():
        expected = model(inputs)
        pack_linear_layers(model)
        assert not any(isinstance(layer, torch.nn.Linear | Conv1D) for layer in model)
        torch.testing.assert_close(model(inputs), expected)


def test_packed_layers_under_an_adapter_give_the_same_gradients():
    torch.manual_seed(0)
    base = torch.nn.Sequential(torch.nn.Linear(8, 12), Conv1D(5, 12))
    model = get_peft_model(base, LoraConfig(target_modules=["0", "1"], init_lora_weights=False))
    inputs, trained = torch.randn(4, 7, 8), [p for p in model.parameters() if p.requires_grad]
    expected = torch.autograd.grad(model(inputs).square().sum(), trained)
    pack_adapted_layers(model)
    for layer in base:
        product = layer.base_layer(torch.ones(1, layer.in_features, requires_grad=True))
        assert "FrozenProduct" in product.grad_fn.name()
    torch.testing.assert_close(torch.autograd.grad(model(inputs).square().sum(), trained), expected)

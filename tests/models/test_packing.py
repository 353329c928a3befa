import torch
from transformers.pytorch_utils import Conv1D

from recipeplan.models.packing import pack_linear_layers


def test_packed_layers_compute_the_same():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 12), Conv1D(5, 12), torch.nn.Linear(5, 3, False))
    inputs = torch.randn(4, 7, 8)[:, -2:]
    with torch.inference_mode():
        expected = model(inputs)
        pack_linear_layers(model)
        torch.testing.assert_close(model(inputs), expected)

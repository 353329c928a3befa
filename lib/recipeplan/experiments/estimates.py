"""A training's work and disk, from the model's size. Good to a factor of two or three."""

from functools import cache
from typing import NamedTuple

from recipeplan.settings import Pretrained, Scratch, Settings, Training

TWO_CORES = 100e9  # operations a second that training reaches on two recent cores

# The tokens that pass through all of a model's weights for one recipe. Each half of an
# encoder-decoder sees only its own side.
_TOKENS = {"generator": 260, "planner": 40, "classifier": 80, "fast_guide": 80, "gpt2": 330}
_TRANSLATED_TOKENS = 180
_TINY_PARAMETERS = 2e6


class Cost(NamedTuple):
    operations: float
    kept_bytes: float
    passing_bytes: float  # checkpoints, which go when the training ends


def training_cost(settings: Settings, role: str, recipes: int) -> Cost:
    training: Training = getattr(settings, role)
    cuts = {"classifier": settings.cuts_per_instruction, "fast_guide": settings.fast_guide_cuts}
    recipes *= 1 + getattr(training, "swaps", 0)
    seen = getattr(training, "updates", 0) * training.batch_size or recipes * training.epochs
    each = _TOKENS.get(role, _TRANSLATED_TOKENS) * cuts.get(role, 1)
    size, tokens = parameters(training), seen * each
    trained = size / 50 if training.lora_rank else size
    # Two checkpoints are kept, each with the weights and Adam's two moments.
    passing = 24 * trained + 8 * recipes * each  # and so are the tokenised examples
    operations = (4 if training.lora_rank else 6) * size * tokens
    return Cost(getattr(training, "operations", 0) or operations, 4 * trained, passing)


@cache
def parameters(model: Training | Pretrained) -> float:
    if model.tiny:
        return _TINY_PARAMETERS
    if isinstance(model, Scratch):
        layers = {
            "lstm": 8 * model.layers * model.width**2,
            "cnn": sum(2 * kernel * channels**2 for channels, kernel in model.gates()),
            "transformer": model.layers * model.width * (6 * model.width + 2 * model.feed_forward),
        }
        return 2 * layers[model.base] + model.vocabulary * model.width
    from recipeplan.models.loading import load_config

    config = load_config(model.base).get_text_config()
    depth = config.num_hidden_layers * (2.3 if config.is_encoder_decoder else 1)
    return float(config.hidden_size * (12 * depth * config.hidden_size + config.vocab_size))

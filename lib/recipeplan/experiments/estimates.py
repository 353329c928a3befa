"""Rough amounts of work and disk, from the models' sizes. Good to a factor of two or three."""

from functools import cache
from typing import NamedTuple

from recipeplan.settings import Pretrained, Scratch, Settings, Training

TWO_CORES = 100e9  # operations a second that training reaches on two recent cores

# The tokens that pass through all of a model's weights for one recipe. Each half of an
# encoder-decoder sees only its own side.
_TOKENS = {"generator": 260, "planner": 40, "classifier": 80, "fast_guide": 80, "gpt2": 330}
_TRANSLATED_TOKENS, _WRITTEN_TOKENS, _PROMPT_TOKENS = 180, 200, 130
_TINY_PARAMETERS = 2e6


class Cost(NamedTuple):
    name: str
    operations: float
    kept_bytes: float = 0.0
    passing_bytes: float = 0.0  # checkpoints, which go when the cost ends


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
    return Cost(
        f"Train {role}", (4 if training.lora_rank else 6) * size * tokens, 4 * trained, passing
    )


def decoding_cost(
    name: str, model: Training | Pretrained, recipes: float, rows: float, cap: int
) -> Cost:
    tokens = recipes * (_PROMPT_TOKENS + rows * min(cap, _WRITTEN_TOKENS))
    return Cost(name, 2 * parameters(model) * tokens)


def decoding_costs(settings: Settings, test_recipes: int) -> list[Cost]:
    """Guidance is counted as one more row for each recipe."""
    s, test = settings, min(settings.test_recipes, test_recipes)
    sweep = 2 * len(s.alphas) * min(s.validation_recipes, test_recipes) / max(1, test)
    zero_shot = min(s.language_model_recipes, test)
    strict = min(s.strict_recipes + 5 * s.ablation_recipes, test) / zero_shot
    return [
        decoding_cost(
            "Decode Table 4",
            s.generator,
            test,
            s.sampling_seeds + 2 * s.beams + 4 + sweep,
            s.max_new_tokens,
        ),
        decoding_cost(
            "Decode it zero-shot",
            s.language_model,
            zero_shot,
            s.language_model_seeds + 2 * s.beams + 5 + s.strict.beams / 2 * strict,
            s.language_model_tokens,
        ),
        *(
            decoding_cost(
                f"Decode {name}, twice",
                getattr(s, name),
                2 * min(s.translation_recipes, test),
                s.translation_beams,
                s.translation_tokens,
            )
            for name in s.translators
        ),
        decoding_cost(
            "Time the decoders",
            s.generator,
            s.bench_recipes,
            40 + 2 * s.bench_scale,
            s.bench_tokens,
        ),
    ]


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

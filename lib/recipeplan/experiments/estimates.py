"""Rough amounts of work and disk, from the models' sizes. Good to a factor of two or three."""

from functools import cache
from typing import NamedTuple

from recipeplan.settings import STRICT_BEAMS, Pretrained, Scratch, Settings, Training

TWO_CORES = 100e9  # operations a second that training reaches on two recent cores

# The tokens that pass through all of a model's weights for one recipe. Each half of an
# encoder-decoder sees only its own side.
_TOKENS = {"generator": 260, "planner": 40, "classifier": 80, "fast_guide": 80, "gpt2": 330}
_TRANSLATED_TOKENS, _WRITTEN_TOKENS, _PROMPT_TOKENS = 180, 200, 130
_TINY_PARAMETERS = 2e6


class Job(NamedTuple):
    name: str
    operations: float
    kept_bytes: float = 0.0
    passing_bytes: float = 0.0  # checkpoints, which go when the job ends


def training_job(settings: Settings, role: str, recipes: int) -> Job:
    training: Training = getattr(settings, role)
    cuts = {"classifier": settings.cuts_per_instruction, "fast_guide": settings.fast_guide_cuts}
    seen = getattr(training, "updates", 0) * training.batch_size or recipes * training.epochs
    each = _TOKENS.get(role, _TRANSLATED_TOKENS) * cuts.get(role, 1)
    size, tokens = parameters(training), seen * each
    trained = size / 50 if training.lora_rank else size
    # Two checkpoints are kept, each with the weights and Adam's two moments.
    passing = 24 * trained + 8 * recipes * each  # and so are the tokenised examples
    return Job(
        f"Train {role}", (4 if training.lora_rank else 6) * size * tokens, 4 * trained, passing
    )


def decoding_job(
    name: str, model: Training | Pretrained, recipes: float, rows: float, cap: int
) -> Job:
    tokens = recipes * (_PROMPT_TOKENS + rows * min(cap, _WRITTEN_TOKENS))
    return Job(name, 2 * parameters(model) * tokens)


def decoding_jobs(settings: Settings, test_recipes: int) -> list[Job]:
    """Guidance is counted as one more row for each recipe."""
    s, test = settings, min(settings.test_recipes, test_recipes)
    sweep = 2 * len(s.alphas) * min(s.validation_recipes, test_recipes) / max(1, test)
    ablated = 5 * min(s.ablation_recipes, test) / min(s.language_model_recipes, test)
    return [
        decoding_job(
            "Decode Table 4",
            s.generator,
            test,
            s.sampling_seeds + 2 * s.beams + 4 + sweep,
            s.max_new_tokens,
        ),
        decoding_job(
            "Guide the untrained model",
            s.language_model,
            min(s.language_model_recipes, test),
            2 + STRICT_BEAMS / 2 * (1 + ablated),
            s.language_model_tokens,
        ),
        *(
            decoding_job(
                f"Decode {name}, twice",
                getattr(s, name),
                2 * min(s.translation_recipes, test),
                s.translation_beams,
                s.translation_tokens,
            )
            for name in s.translators
        ),
        decoding_job(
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

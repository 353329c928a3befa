"""Settings, the named profiles, and overrides such as ``alpha=0.3``."""

import difflib
import math
import re
import shlex
import types
import typing
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from typing import Any

from recipeplan.errors import RecipeplanError

METHODS = ("greedy", "top-k", "beam", "neurologic", "plan-aware", "strict")
GUIDED_METHODS = ("plan-aware", "strict")
DEFAULT_METHOD, DEFAULT_MODEL = "strict", "HuggingFaceTB/SmolLM2-360M-Instruct"
STRICT_BEAMS, STRICT_ALPHA = 3, 0.7
STRICT_VERSION = 2  # raise it when a rule or a weight changes: stored outputs follow
PLANNERS, TAGGER_RULES = ("similar", "bart"), ("paper", "released")
PRECISIONS = ("fp32", "bf16")
TRANSLATORS = ("lstm", "cnn", "transformer", "gpt2", "bart", "bart_from_scratch")
DEFAULT_MATCHER = "distilbert/distilbert-base-uncased"
_TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"


def check_alpha(alpha: float) -> None:
    if isinstance(alpha, bool) or not isinstance(alpha, int | float) or not 0 <= alpha <= 1:
        raise RecipeplanError(f"alpha must be a number from 0 to 1, not {alpha!r}")


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise RecipeplanError(f"{name} must be more than 0, not {value!r}")


def check_not_negative(**values: int) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, int) or value < 0:
            raise RecipeplanError(f"{name} must be a whole number, 0 or more, not {value!r}")


@dataclass(frozen=True)
class Training:
    """How one model is trained."""

    base: str  # a hub id or a folder
    epochs: float
    batch_size: int  # examples in one update
    learning_rate: float
    warmup_steps: int
    weight_decay: float = 0.0
    lora_rank: int = 0  # 0 trains every weight
    tiny: bool = False  # a random two-layer model of the base's kind, for tests

    def __post_init__(self) -> None:
        check_positive(
            epochs=self.epochs, batch_size=self.batch_size, learning_rate=self.learning_rate
        )


@dataclass(frozen=True)
class Translating(Training):
    """How one of Geluykens et al.'s models is trained."""

    updates: int = 0  # if set, in place of the epochs
    smoothing: float = 0.0
    random_start: bool = False  # take only the base's architecture and tokenizer
    shortlist: int = 0  # train by sampled softmax, on this many frequent tokens and as many drawn


@dataclass(frozen=True)
class Scratch(Translating):
    """A model with no pretraining. Its ``base`` is lstm, cnn or transformer."""

    vocabulary: int = 4000
    width: int = 192
    dropout: float = 0.1
    layers: int = 1  # on each side of an LSTM or a Transformer
    feed_forward: int = 512
    heads: int = 4
    convolutions: str = "4x192x3"  # layers, channels and kernel; groups are joined by +

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.base not in TRANSLATORS[:3]:
            raise RecipeplanError(f"base must be lstm, cnn or transformer, not {self.base!r}")
        if not re.fullmatch(r"([1-9]\d*(x[1-9]\d*){2}\+)+", f"{self.convolutions}+"):
            raise RecipeplanError(
                f"convolutions look like 4x256x3+2x512x1, not {self.convolutions!r}"
            )
        check_positive(width=self.width, layers=self.layers, heads=self.heads)

    def gates(self) -> list[list[int]]:
        """Each convolution's channels and kernel width."""
        groups = (list(map(int, group.split("x"))) for group in self.convolutions.split("+"))
        return [layer for count, *layer in groups for _ in range(count)]


@dataclass(frozen=True)
class Pretrained:
    """A model that is used as it comes."""

    base: str  # a hub id or a folder
    tiny: bool = False


@dataclass(frozen=True)
class Decoding:
    """How one set of recipes is decoded."""

    method: str
    max_new_tokens: int = 200
    width: int = 5  # k for top-k, the beam's size, or S in Equation 3
    alpha: float = 0.0  # for the guided methods
    seed: int = 0  # for top-k
    no_repeat: int = 0  # no run of so many words may come twice; 0 allows any

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise RecipeplanError(
                f"unknown method {self.method!r}; choose from {', '.join(METHODS)}"
            )
        check_alpha(self.alpha)
        check_positive(max_new_tokens=self.max_new_tokens, width=self.width)
        check_not_negative(no_repeat=self.no_repeat)

    @property
    def rows_per_recipe(self) -> int:
        return self.width if self.method in ("beam", "neurologic", "strict") else 1


_ADAPTED = Translating("facebook/bart-base", 0.4, 2, 1e-3, 20, lora_rank=8, shortlist=2048)
_ADAPTED_GPT2 = replace(_ADAPTED, base="openai-community/gpt2")


@dataclass(frozen=True)
class Settings:
    """Everything that a run depends on. The defaults are the ``small`` profile."""

    profile: str = "small"
    data: str = ""  # a corpus file; empty for the Wikibooks Cookbook
    columns: str = ""  # the corpus's unusual names, as in title=Dish
    skip_bad: bool = False
    schema: str = ""  # a file of stages and verbs; empty for Liu et al.'s
    max_recipes: int = 0  # 0 keeps the whole corpus
    deduplicate: bool = True  # drop duplicates, and score no near-copy of a training recipe
    tagger_rule: str = "paper"  # or the rule of Liu et al.'s released code
    seed: int = 0
    precision: str = "fp32"

    generator: Training = Training("openai-community/gpt2", 1, 4, 1e-3, 20, lora_rank=8)
    planner: Training = Training("facebook/bart-base", 1, 8, 1e-3, 20, 0.01, lora_rank=8)
    classifier: Training = Training(
        "distilbert/distilbert-base-uncased", 1, 64, 1.5e-3, 30, 0.01, lora_rank=8
    )
    fast_guide: Training = Training(_TINY_BERT, 1, 128, 4e-3, 30, 0.01, lora_rank=16)
    checkpoints: bool = False  # the first three bases are trained already, and used as they come
    cuts_per_instruction: int = 2
    fast_guide_cuts: int = 6
    plans_from: str = "similar"  # the plans of similar training recipes, or the paper's bart
    plan_samples: int = 16  # BART's plan is the MBR plan of so many samples; 0 takes its likeliest
    plan_beams: int = 1  # for that; a wider beam also bans repeated trigrams, as released

    alpha: float | None = None  # None picks from `alphas` on the validation split
    alphas: tuple[float, ...] = (0.0, 0.2, 0.5, 0.8, 0.95)
    candidates: int = 5  # S in Equation 3
    top_k: int = 5
    beams: int = 5
    max_new_tokens: int = 320
    no_repeat: int = 4  # the guard against loops: no run of so many words twice; 0 allows any
    no_repeat_trials: tuple[int, ...] = (4, 5, 6)  # tried on validation recipes, to show why
    guard_recipes: int = 20  # in those trials, and in the test sample that has no guard
    test_recipes: int = 100
    validation_recipes: int = 40
    sampling_seeds: int = 5

    language_model: Pretrained = Pretrained(DEFAULT_MODEL)  # guided with no training
    language_model_recipes: int = 40
    language_model_tokens: int = 400
    language_model_seeds: int = 1
    strict_recipes: int = 20
    ablation_recipes: int = 0  # for strict decoding with each part taken out
    judge: Pretrained = Pretrained("openai-community/gpt2")  # of fluency

    translators: tuple[str, ...] = TRANSLATORS[:5]  # the models below that run, on P1 and P2
    lstm: Scratch = Scratch("lstm", 5, 8, 8e-3, 50, vocabulary=2000, width=128)
    cnn: Scratch = Scratch(
        "cnn", 5, 8, 4e-3, 50, vocabulary=2000, width=128, dropout=0, convolutions="3x96x3"
    )
    transformer: Scratch = Scratch(
        "transformer",
        5,
        8,
        3e-3,
        100,
        vocabulary=2000,
        width=128,
        dropout=0,
        layers=2,
        feed_forward=256,
    )
    gpt2: Translating = _ADAPTED_GPT2
    bart: Translating = _ADAPTED
    bart_from_scratch: Translating = Translating(
        "facebook/bart-base", 0.5, 4, 1e-4, 100, random_start=True
    )
    translation_recipes: int = 85
    translation_beams: int = 10
    translation_tokens: int = 400
    translation_no_repeat: int = 6  # no run of so many tokens may come twice; 0 allows any
    matcher: Pretrained = Pretrained(DEFAULT_MATCHER)  # behind BERTScore and Kendall's tau

    bench_recipes: int = 32
    bench_scale: int = 10  # our decoder is also timed on this many times the recipes
    bench_tokens: int = 100
    bench_corpus: int = 1_000_000  # generated recipes that `make record` times; 0 for none

    # These change speed and memory only, so only the benchmark's key includes one.
    decode_batch_size: int = 64
    device_batch_size: int = 64

    def __post_init__(self) -> None:
        for alpha in (*self.alphas, *([] if self.alpha is None else [self.alpha])):
            check_alpha(alpha)
        if not self.alphas:
            raise RecipeplanError("alphas needs at least one value")
        for name in self.translators:
            if name not in TRANSLATORS:
                raise RecipeplanError(
                    f"unknown translator {name!r}; choose from {', '.join(TRANSLATORS)}"
                )
        choices = {"precision": PRECISIONS, "plans_from": PLANNERS, "tagger_rule": TAGGER_RULES}
        for name, known in choices.items():
            if (value := getattr(self, name)) not in known:
                raise RecipeplanError(f"{name} must be {' or '.join(known)}, not {value!r}")
        for size in self.no_repeat_trials:
            check_positive(no_repeat_trials=size)
        may_be_zero = {
            "max_recipes",
            "seed",
            "plan_samples",
            "no_repeat",
            "ablation_recipes",
            "translation_no_repeat",
            "bench_corpus",
        }
        counts = [f.name for f in fields(self) if f.type is int and f.name not in may_be_zero]
        check_positive(**{name: getattr(self, name) for name in counts})

    def flat(self) -> dict[str, Any]:
        """Every setting that can be overridden, by the name that overrides it."""
        found: dict[str, Any] = {}
        for name, value in asdict(self).items():
            if isinstance(value, dict):
                found |= {f"{name}.{part}": item for part, item in value.items()}
            elif name not in ("profile", "data"):
                found[name] = value
        return found

    def changed(self, overrides: Mapping[str, Any]) -> "Settings":
        settings = self
        for name, value in overrides.items():
            if name in ("profile", "data"):
                raise RecipeplanError(f"{name} is not an override; pass it as {name.upper()}=")
            settings = _override(settings, name, value)
        return settings


def _tiny_scratch(base: str) -> Scratch:
    sizes: dict[str, Any] = {
        "vocabulary": 400,
        "width": 16,
        "feed_forward": 16,
        "convolutions": "2x16x3",
    }
    return Scratch(base, 1, 4, 1e-2, 0, tiny=True, updates=3, **sizes)


def _paper_scratch(base: str, **sizes: Any) -> Scratch:
    """The release has training settings only for the Transformer, so all three take those."""
    return Scratch(
        base, 1, 128, 3e-4, 600, updates=100_000, smoothing=0.1, vocabulary=32_000, **sizes
    )


_PAPER_BART = Translating("facebook/bart-large-cnn", 1, 128, 3e-5, 300, 0.01, updates=10_000)

PROFILES = {
    "small": Settings(),
    "smoke": Settings(
        profile="smoke",
        max_recipes=60,
        generator=Training("openai-community/gpt2", 1, 4, 1e-2, 2, tiny=True),
        planner=Training("facebook/bart-base", 2, 8, 1e-2, 2, tiny=True),
        classifier=Training("distilbert/distilbert-base-uncased", 2, 32, 3e-3, 2, tiny=True),
        fast_guide=Training("distilbert/distilbert-base-uncased", 1, 32, 3e-3, 2, tiny=True),
        fast_guide_cuts=1,
        plan_samples=4,
        alphas=(0.0, 0.5),
        max_new_tokens=24,
        no_repeat_trials=(4,),
        guard_recipes=2,
        test_recipes=6,
        validation_recipes=4,
        sampling_seeds=2,
        language_model=Pretrained("openai-community/gpt2", tiny=True),
        language_model_recipes=2,
        language_model_tokens=192,
        ablation_recipes=1,
        judge=Pretrained("openai-community/gpt2", tiny=True),
        lstm=_tiny_scratch("lstm"),
        cnn=_tiny_scratch("cnn"),
        transformer=_tiny_scratch("transformer"),
        gpt2=Translating("openai-community/gpt2", 1, 1, 1e-2, 0, tiny=True, updates=2),
        bart=Translating("facebook/bart-base", 1, 1, 1e-2, 0, tiny=True, updates=2),
        translation_recipes=2,
        translation_beams=2,
        translation_tokens=12,
        matcher=Pretrained(DEFAULT_MATCHER, tiny=True),
        bench_recipes=2,
        bench_scale=2,
        bench_tokens=6,
        bench_corpus=0,
    ),
    "paper": Settings(
        profile="paper",
        precision="bf16",
        generator=Training("openai-community/gpt2", 4, 16, 8e-5, 200),
        planner=Training("facebook/bart-base", 4, 256, 8e-5, 200, 0.01),
        classifier=Training("distilbert/distilbert-base-uncased", 3, 300, 8e-5, 500, 0.01),
        fast_guide=Training(_TINY_BERT, 1, 300, 5e-4, 500, 0.01),
        cuts_per_instruction=1,
        fast_guide_cuts=1,
        deduplicate=False,
        plans_from="bart",
        plan_samples=0,
        max_new_tokens=512,
        no_repeat=0,
        no_repeat_trials=(),
        test_recipes=4000,
        validation_recipes=500,
        language_model_recipes=1000,
        language_model_tokens=512,
        strict_recipes=1000,
        ablation_recipes=200,
        translators=TRANSLATORS,
        lstm=_paper_scratch("lstm", width=512),
        cnn=_paper_scratch("cnn", width=768, convolutions="9x512x3+4x1024x3+2x2048x1"),
        transformer=_paper_scratch(
            "transformer", width=512, layers=6, feed_forward=1024, dropout=0.3
        ),
        gpt2=Translating("openai-community/gpt2", 1, 128, 3e-5, 300, 0.01, updates=10_000),
        bart=_PAPER_BART,
        bart_from_scratch=replace(_PAPER_BART, random_start=True),
        translation_recipes=4000,
        translation_tokens=512,
        translation_no_repeat=0,
        matcher=Pretrained("FacebookAI/roberta-large"),
    ),
}
_PAPER, _LIU = PROFILES["paper"], "yinhongliu/recipe_with_plan"
PROFILES["published"] = replace(
    _PAPER,
    profile="published",
    checkpoints=True,
    tagger_rule="released",
    plan_beams=4,
    generator=replace(_PAPER.generator, base=f"{_LIU}_gpt2_generator"),
    planner=replace(_PAPER.planner, base=f"{_LIU}_bart_planner"),
    classifier=replace(_PAPER.classifier, base=f"{_LIU}_distilbert_classifier"),
    alpha=0.5,  # the authors' code ranks as this does
    translators=(),
)


def load_settings(
    profile: str = "small", data: str = "", overrides: str | Mapping[str, Any] = ""
) -> Settings:
    """A profile with its corpus file and overrides such as ``"alpha=0.3 planner.epochs=1"``."""
    if profile not in PROFILES:
        raise RecipeplanError(f"unknown profile {profile!r}; choose from {', '.join(PROFILES)}")
    if profile in ("paper", "published") and not data:
        raise RecipeplanError(
            f"the {profile} profile needs Recipe1M+'s layer1.json: pass DATA=path/to/layer1.json. "
            "Its authors give it on request; see https://github.com/torralba-lab/im2recipe"
        )
    pairs = parse_overrides(overrides) if isinstance(overrides, str) else overrides
    return replace(PROFILES[profile], data=data).changed(pairs)


def parse_overrides(text: str) -> dict[str, str]:
    try:
        items = shlex.split(text)
    except ValueError as error:
        raise RecipeplanError(f"cannot read the overrides {text!r}: {error}") from error
    for item in items:
        if "=" not in item:
            raise RecipeplanError(f"an override looks like name=value, not {item!r}")
    return dict(item.split("=", 1) for item in items)


def _override(target: Any, path: str, value: Any) -> Any:
    name, _, rest = path.partition(".")
    kinds = typing.get_type_hints(type(target))
    if name not in kinds:
        close = difflib.get_close_matches(name, kinds, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(kinds)}"
        raise RecipeplanError(f"unknown setting {name!r}; {hint}")
    if is_dataclass(kinds[name]):
        if not rest:
            raise RecipeplanError(f"{name} is a group; set a part of it, such as {name}.epochs")
        return replace(target, **{name: _override(getattr(target, name), rest, value)})
    if rest:
        raise RecipeplanError(f"unknown setting {path!r}; {name} has no parts")
    try:
        converted = _convert(value, kinds[name])
    except (KeyError, TypeError, ValueError) as error:
        raise RecipeplanError(f"{value!r} is not a valid value for {name}") from error
    return replace(target, **{name: converted})


def _convert(value: Any, kind: Any) -> Any:
    if isinstance(kind, types.UnionType):
        return None if str(value).lower() == "none" else float(value)
    if typing.get_origin(kind) is tuple:
        items = filter(None, value.split(",")) if isinstance(value, str) else value
        return tuple(map(typing.get_args(kind)[0], items))
    if kind is bool:
        return {"true": True, "false": False}[str(value).lower()]
    converted = kind(str(value))
    if kind is int and converted < 0:
        raise ValueError("negative")
    return converted

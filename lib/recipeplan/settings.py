"""Where things are kept, the settings, the named profiles, and overrides such as ``alpha=0.3``."""

import difflib
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from recipeplan.errors import RecipeplanError

PACKAGE = Path(__file__).resolve().parent
DATA = PACKAGE / "data"

# JupyterLab starts a kernel in chapters/, so the working folder will not do in a checkout.
_IN_CHECKOUT = (PACKAGE.parents[1] / "_toc.yml").exists()
ROOT = PACKAGE.parents[1] if _IN_CHECKOUT else Path.cwd()
RESULTS = ROOT / "results"  # ours, which no command writes to
STUDY = RESULTS / "study" if _IN_CHECKOUT else PACKAGE / "study"  # an installed package has a part
LABELS = RESULTS / "labels"  # model labels of the Wikibooks Cookbook's lines
RUNS = ROOT / "runs"
RATINGS = ROOT / "ratings"
KEYS = ROOT / "build" / "keys"  # of the book's rating pages; beside the site, never in it
BUILDING = "RECIPEPLAN_BUILDING"  # is in the environment of the kernels that build the book
INGREDIENTS = "ingredients.json"  # an export's list of all known names, beside its splits


TranslatorName = Literal["lstm", "cnn", "transformer", "gpt2", "bart", "bart_from_scratch"]
Problem = Literal["P1", "P2"]
TRANSLATORS, PROBLEMS = get_args(TranslatorName), get_args(Problem)
DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
SMALLER_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_BERTSCORE_MODEL = "distilbert/distilbert-base-uncased"
LIU_CHECKPOINTS = "yinhongliu/recipe_with_plan"  # the start of their three names on the hub
SPEED_SETTINGS = ("device", "decode_batch_size", "device_batch_size")  # they change no result


class _Checked:
    """Limits for pydantic, which loads only for an override, so that a command starts at once."""

    def __init__(self, read: Callable[[Any], Any] | None = None, **limits: float) -> None:
        self._read, self._limits = read, limits

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core.core_schema import no_info_before_validator_function

        schema = handler(source) | self._limits
        return no_info_before_validator_function(self._read, schema) if self._read else schema


Alpha = Annotated[float, _Checked(ge=0, le=1)]
Positive = Annotated[float, _Checked(gt=0)]
PositiveInt = Annotated[int, _Checked(gt=0)]
NonNegativeInt = Annotated[int, _Checked(ge=0)]
_LISTED = _Checked(lambda v: list(filter(None, v.split(","))) if isinstance(v, str) else v)
_OR_NONE = _Checked(lambda value: None if str(value).lower() == "none" else value)


@dataclass(frozen=True)
class Training:
    """How one model is trained."""

    base: str  # a hub id or a folder
    epochs: Positive
    batch_size: PositiveInt  # examples in one update
    learning_rate: Positive
    warmup_steps: NonNegativeInt
    weight_decay: float = 0.0
    lora_rank: NonNegativeInt = 0  # 0 trains every weight
    tiny: bool = False  # a random two-layer model of the base's kind, for tests


@dataclass(frozen=True)
class Translating(Training):
    """How one of Geluykens et al.'s models is trained."""

    updates: NonNegativeInt = 0  # if set, in place of the epochs
    smoothing: float = 0.0
    random_start: bool = False  # take only the base's architecture and tokenizer


@dataclass(frozen=True)
class Scratch(Translating):
    """A model with no pretraining."""

    base: Literal["lstm", "cnn", "transformer"]
    vocabulary: PositiveInt = 8000
    width: PositiveInt = 512
    dropout: float = 0.1
    layers: PositiveInt = 1  # on each side of an LSTM or a Transformer
    feed_forward: PositiveInt = 1024
    heads: PositiveInt = 4
    convolutions: str = "6x384x5"  # layers, channels and kernel; groups are joined by +
    tied: bool = True  # one table of embeddings, and a start from which attention can copy

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([1-9]\d*(x[1-9]\d*){2}\+)+", f"{self.convolutions}+"):
            raise ValueError("convolutions look like 4x256x3+2x512x1")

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
    """How one set of recipes is decoded. `Settings.decoding` fills one in, and keys hold it."""

    method: str  # a name in `decoding.methods.DECODERS`
    max_new_tokens: PositiveInt
    width: PositiveInt  # k for top-k, a beam search's beams, or S in Equation 3
    no_repeat: NonNegativeInt
    alpha: Alpha = 0.5  # the plan's weight
    seed: int = 0  # for top-k
    beams: PositiveInt = 1  # of a rule


_GPT2, _BART = "openai-community/gpt2", "facebook/bart-base"
_DISTILBERT = "distilbert/distilbert-base-uncased"


@dataclass(frozen=True)
class Settings:
    """Everything that a run depends on. The defaults are the study's."""

    profile: str = "study"
    data: str = ""  # a corpus file; empty for the profile's own
    # The content of the study's archive. Without it, the profile's corpus is the Cookbook.
    corpus_sha256: str = "0ef9b25a219b8a43302b59bdf3626bc36c3b4d77af235fbfd30add975fddb771"
    columns: str = ""  # the corpus's unusual names, as in title=Dish
    skip_bad: bool = False
    schema: str = ""  # a file of stages and verbs; empty for Liu et al.'s
    max_recipes: NonNegativeInt = 0  # 0 keeps the whole corpus
    deduplicate: bool = True  # drop duplicates, and score no near-copy of a training recipe
    near_copy_bleu: Positive = 50  # the sentence BLEU with a training recipe that makes one
    tagger_rule: Literal["paper", "released"] = "paper"
    seed: NonNegativeInt = 0
    precision: Literal["fp32", "bf16"] = "fp32"
    bf16_training: bool = True  # train in mixed precision though the precision is fp32

    generator: Training = Training(_GPT2, 3, 32, 1e-3, 100, lora_rank=16)
    planner: Training = Training(_BART, 3, 128, 1e-3, 50, 0.01, lora_rank=8)
    classifier: Training = Training(_DISTILBERT, 1, 256, 1.5e-3, 50, 0.01, lora_rank=8)
    checkpoints: bool = False  # those three bases are trained already, and used as they come
    cuts_per_instruction: PositiveInt = 1
    plan_beams: PositiveInt = 4  # more than one also bans repeated trigrams, as released
    adapter: Training = Training(_GPT2, 3, 64, 1e-3, 100, lora_rank=16)  # is told the plan
    adapter_search: Literal["greedy", "beam", "plan-beam"] = "greedy"

    alpha: Alpha = Decoding.alpha  # ranks as the plain product in the authors' code does
    alphas: Annotated[tuple[Alpha, ...], _Checked(min_length=1), _LISTED] = (0.2, 0.8, 0.95)
    candidates: PositiveInt = 5  # S in Equation 3
    top_k: PositiveInt = 5
    beams: PositiveInt = 5
    max_new_tokens: PositiveInt = 320
    no_repeat: NonNegativeInt = 0  # no n-gram of so many words twice; 0 allows any
    test_recipes: PositiveInt = 1000
    control_recipes: PositiveInt = 250  # of those, for the controls, `alphas` and strict decoding
    control_no_repeat: NonNegativeInt = 5  # for the controls and the language model
    validation_recipes: PositiveInt = 500
    sampling_seeds: PositiveInt = 5

    language_model: Pretrained = Pretrained(SMALLER_MODEL)  # decoded zero-shot
    language_model_recipes: PositiveInt = 100
    language_model_tokens: PositiveInt = 400
    language_model_seeds: PositiveInt = 1

    # The models below that run. In an epoch, each sees every recipe once for each of `problems`.
    translators: Annotated[tuple[TranslatorName, ...], _LISTED] = TRANSLATORS[:5]
    lstm: Scratch = Scratch("lstm", 6, 256, 2.5e-3, 200, 0.01, dropout=0.2)
    cnn: Scratch = Scratch("cnn", 6, 128, 1e-3, 300, 0.01)
    transformer: Scratch = Scratch("transformer", 6, 128, 7e-4, 300, 0.01, layers=3)
    gpt2: Translating = Translating(_GPT2, 2, 64, 1e-3, 100, 0.01, lora_rank=16)
    bart: Translating = Translating(_BART, 2, 64, 1e-3, 100, 0.01, lora_rank=16)
    bart_from_scratch: Translating = Translating(_BART, 6, 128, 3e-4, 600, random_start=True)
    problems: Annotated[tuple[Problem, ...], _Checked(min_length=1), _LISTED] = PROBLEMS
    translation_recipes: PositiveInt = 500  # the test recipes after Table 4's
    translation_validation: PositiveInt = 200  # choose the checkpoint and the length penalty
    length_penalties: Annotated[tuple[float, ...], _Checked(min_length=1), _LISTED] = (
        0.5, 1.0, 1.5, 2.0, 3.0
    )  # fmt: skip
    translation_beams: PositiveInt = 10
    translation_tokens: PositiveInt = 320
    matcher: Pretrained = Pretrained(DEFAULT_BERTSCORE_MODEL)  # behind BERTScore and Kendall's tau

    bench_recipes: PositiveInt = 32
    bench_tokens: PositiveInt = 100

    # These change speed and memory only, so no key includes one.
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    decode_batch_size: Annotated[PositiveInt | None, _OR_NONE] = None  # None is as many as fit
    device_batch_size: PositiveInt = 256  # the most examples in one pass; fewer if they do not fit

    def decoding(self, method: str, **changes: Any) -> Decoding:
        """A method with these settings' cap, width and alpha. A change of None changes nothing."""
        width = {"top-k": self.top_k, "plan-aware": self.candidates}.get(method, self.beams)
        found = Decoding(method, self.max_new_tokens, width, self.no_repeat, self.alpha)
        return reduce(_overridden, ((k, v) for k, v in changes.items() if v is not None), found)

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
        for name in {"profile", "data"} & overrides.keys():
            raise RecipeplanError(f"{name} is not an override; pass it as {name.upper()}=")
        return reduce(_overridden, overrides.items(), self)


def _small_scratch(base: Any, rate: float, **sizes: Any) -> Scratch:
    return Scratch(base, 3, 8, rate, 50, vocabulary=2000, width=128, dropout=0, **sizes)


def _tiny_scratch(base: Any) -> Scratch:
    trained = Scratch(base, 1, 4, 1e-2, 0, tiny=True, updates=3)
    return replace(trained, vocabulary=400, width=16, feed_forward=16, convolutions="2x16x3")


def _paper_scratch(base: Any, **sizes: Any) -> Scratch:
    """The release has training settings only for the Transformer, so all three take those."""
    trained = Scratch(base, 1, 128, 3e-4, 600, updates=100_000, smoothing=0.1)
    return replace(trained, vocabulary=32_000, tied=False, **sizes)


_ANY_CORPUS = Settings(corpus_sha256="", near_copy_bleu=25, bf16_training=False)
_PAPER_BART = Translating("facebook/bart-large-cnn", 1, 128, 3e-5, 300, 0.01, updates=10_000)

PROFILES = {
    "study": Settings(),
    "small": replace(
        _ANY_CORPUS,
        profile="small",
        generator=Training(_GPT2, 1, 4, 1e-3, 20, lora_rank=8),
        planner=Training(_BART, 1, 8, 1e-3, 20, 0.01, lora_rank=8),
        classifier=Training(_DISTILBERT, 1, 64, 1.5e-3, 30, 0.01, lora_rank=8),
        adapter=Training(_GPT2, 1, 4, 1e-3, 20, lora_rank=8),
        cuts_per_instruction=2,
        test_recipes=100,
        control_recipes=20,
        validation_recipes=40,
        language_model_recipes=20,
        lstm=_small_scratch("lstm", 1e-2),
        cnn=_small_scratch("cnn", 4e-3, convolutions="3x96x3"),
        transformer=_small_scratch("transformer", 3e-3, layers=2, feed_forward=256),
        gpt2=Translating(_GPT2, 0.5, 4, 1e-3, 20, lora_rank=8),
        bart=Translating(_BART, 0.5, 4, 1e-3, 20, lora_rank=8),
        translation_recipes=50,
        translation_validation=16,
    ),
    "smoke": replace(
        _ANY_CORPUS,
        profile="smoke",
        max_recipes=60,
        generator=Training(_GPT2, 1, 4, 1e-2, 2, tiny=True),
        planner=Training(_BART, 2, 8, 1e-2, 2, tiny=True),
        classifier=Training(_DISTILBERT, 2, 32, 3e-3, 2, tiny=True),
        adapter=Training(_GPT2, 0.2, 4, 1e-2, 2, tiny=True),
        cuts_per_instruction=2,
        alphas=(0.9,),
        max_new_tokens=24,
        test_recipes=4,
        control_recipes=2,
        validation_recipes=4,
        sampling_seeds=2,
        language_model=Pretrained(_GPT2, tiny=True),
        language_model_recipes=2,
        language_model_tokens=24,
        lstm=_tiny_scratch("lstm"),
        cnn=_tiny_scratch("cnn"),
        transformer=_tiny_scratch("transformer"),
        gpt2=Translating(_GPT2, 1, 1, 1e-2, 0, tiny=True, updates=2),
        bart=Translating(_BART, 1, 1, 1e-2, 0, tiny=True, updates=2),
        translation_recipes=2,
        translation_validation=2,
        translation_beams=2,
        translation_tokens=12,
        matcher=Pretrained(DEFAULT_BERTSCORE_MODEL, tiny=True),
        bench_recipes=2,
        bench_tokens=6,
    ),
    "paper": replace(
        _ANY_CORPUS,
        profile="paper",
        precision="bf16",
        generator=Training(_GPT2, 4, 16, 8e-5, 200),
        planner=Training(_BART, 4, 256, 8e-5, 200, 0.01),
        classifier=Training(_DISTILBERT, 3, 300, 8e-5, 500, 0.01),
        adapter=Training(_GPT2, 4, 16, 8e-5, 200),
        deduplicate=False,
        max_new_tokens=512,
        test_recipes=4000,
        control_recipes=1000,
        language_model_recipes=1000,
        language_model_tokens=512,
        translators=TRANSLATORS,
        lstm=_paper_scratch("lstm"),
        cnn=_paper_scratch("cnn", width=768, convolutions="9x512x3+4x1024x3+2x2048x1"),
        transformer=_paper_scratch("transformer", layers=6, dropout=0.3),
        gpt2=Translating(_GPT2, 1, 128, 3e-5, 300, 0.01, updates=10_000),
        bart=_PAPER_BART,
        bart_from_scratch=replace(_PAPER_BART, random_start=True),
        translation_recipes=4000,
        translation_tokens=512,
        matcher=Pretrained("FacebookAI/roberta-large"),
        device_batch_size=64,
    ),
}
_PAPER = PROFILES["paper"]
PROFILES["published"] = replace(
    _PAPER,
    profile="published",
    checkpoints=True,
    tagger_rule="released",
    generator=replace(_PAPER.generator, base=f"{LIU_CHECKPOINTS}_gpt2_generator"),
    planner=replace(_PAPER.planner, base=f"{LIU_CHECKPOINTS}_bart_planner"),
    classifier=replace(_PAPER.classifier, base=f"{LIU_CHECKPOINTS}_distilbert_classifier"),
    translators=(),
)


def load_settings(
    profile: str = "study", data: str = "", overrides: str | Mapping[str, Any] = ""
) -> Settings:
    """A profile with its corpus file and overrides such as ``"alpha=0.3 planner.epochs=1"``."""
    if profile not in PROFILES:
        raise RecipeplanError(f"unknown profile {profile!r}; choose from {', '.join(PROFILES)}")
    if profile in ("paper", "published") and not data:
        raise RecipeplanError(
            f"the {profile} profile needs a large corpus: pass DATA=corbt/all-recipes, or "
            "Recipe1M+'s DATA=path/to/layer1.json. The authors of Recipe1M+ give it on request; "
            "see https://github.com/torralba-lab/im2recipe"
        )
    pairs = parse_overrides(overrides) if isinstance(overrides, str) else overrides
    return replace(PROFILES[profile], data=data).changed(pairs)


def stored_settings(profile: str, flat: Mapping[str, Any]) -> Settings:
    """From `Settings.flat` as JSON keeps it. What another release wrote besides is passed over."""

    def restored(group: Any, prefix: str) -> Any:
        found = {}
        for name, usual in vars(group).items():
            if is_dataclass(usual):
                found[name] = restored(usual, f"{name}.")
            elif (value := flat.get(prefix + name)) is not None:
                found[name] = tuple(value) if isinstance(value, list) else value
        return replace(group, **found)

    settings: Settings = restored(PROFILES[profile], "")
    return settings


def parse_overrides(text: str) -> dict[str, str]:
    try:
        items = shlex.split(text)
    except ValueError as error:
        raise RecipeplanError(f"cannot read the overrides {text!r}: {error}") from error
    for item in items:
        if "=" not in item:
            raise RecipeplanError(f"an override looks like name=value, not {item!r}")
    return dict(item.split("=", 1) for item in items)


def _overridden(target: Any, override: tuple[str, Any]) -> Any:
    (name, _, rest), value = override[0].partition("."), override[1]
    known: dict[str, Any] = {field.name: field.type for field in fields(target)}
    if name not in known:
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
        raise RecipeplanError(f"unknown setting {name!r}; {hint}")
    if is_dataclass(group := getattr(target, name)):
        if not rest:
            example = f"{name}.{fields(group)[0].name}"
            raise RecipeplanError(f"{name} is a group; set a part of it, such as {example}")
        return replace(target, **{name: _overridden(group, (rest, value))})
    if rest:
        raise RecipeplanError(f"unknown setting {override[0]!r}; {name} has no parts")
    from pydantic import TypeAdapter, ValidationError

    try:
        kind: TypeAdapter[Any] = TypeAdapter(known[name], config={"allow_inf_nan": False})
        return replace(
            target, **{name: kind.validate_python(str(value) if isinstance(group, str) else value)}
        )
    except ValueError as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        cause = cause.replace("Input", "it")
        raise RecipeplanError(f"{value!r} is not a valid value for {name}: {cause}") from None

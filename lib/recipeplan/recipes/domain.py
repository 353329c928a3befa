"""What a schema says about its kind of procedure, besides the stages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Appliance:
    """Something that one step readies and a later one must use. Both are regular expressions."""

    name: str
    readied: str
    used: str


@dataclass(frozen=True)
class Domain:
    procedure: str = "procedure"  # the prompt's words for one, and for what it needs
    requirements: str = "requirements"
    repeats: bool = True  # whether a step may rightly come twice, as a wash does
    adding: tuple[str, ...] = ()  # these two are in stored jobs' keys, and nothing reads them
    closing: tuple[str, ...] = ()
    at_hand: tuple[str, ...] = ()  # what a step may use though it is not listed
    appliances: tuple[Appliance, ...] = ()


@dataclass(frozen=True)
class StepFilter:
    """Which steps are trained on and scored. The defaults are from section 4 of Liu et al."""

    min_words: int = 3
    max_steps: int = 15

    def kept(self, steps: Sequence[str]) -> list[str]:
        return [step for step in steps if len(step.split()) >= self.min_words][: self.max_steps]


LIU_FILTER = StepFilter()


@dataclass(frozen=True)
class TitleNeed:
    """What some step must say if the title asks for it. Both are regular expressions."""

    name: str
    title: str
    steps: str


@dataclass(frozen=True)
class FaultRules:
    """What marks a finished text's faults, besides the `Domain`. No decoder reads it."""

    title_needs: tuple[TitleNeed, ...] = ()
    implied: Mapping[str, str] = field(default_factory=dict)  # a title's word -> a requirement
    named: Mapping[str, str] = field(default_factory=dict)  # an appliance -> a pattern for it

"""What a schema says about its kind of procedure, besides the stages."""

from dataclasses import dataclass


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
    adding: tuple[str, ...] = ()  # verbs that use a requirement up
    closing: tuple[str, ...] = ()  # verbs after which nothing more is added
    at_hand: tuple[str, ...] = ()  # what a step may use though it is not listed
    appliances: tuple[Appliance, ...] = ()

"""Coverage and extra ingredients: Appendix A.2 of Liu et al., and Geluykens et al.'s coverage."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from recipeplan.metrics.plans import ngrams
from recipeplan.recipes import Requirement
from recipeplan.recipes.names import (
    FORMS,
    MOSTLY_VERBS,
    NO_NAME_ALONE,
    Name,
    by_stems,
    ingredients_of,
    is_name,
    short_forms,
)
from recipeplan.recipes.records import is_descriptor, is_state
from recipeplan.recipes.words import stem, stems, words

MIN_RECIPES = 2  # a name that only one recipe has is often a slip of the parser
MAX_NAMES = 1200  # the commonest; with a longer list, more words would count as extra
VERSION = 2  # of the list: raise it when the parser would make another
MATCHER = 3  # raise it when a text would match differently; the scores and NeuroLogic follow
_LONGEST_NAME = 8
# Punctuation, and a likeness such as "the size of peas", which puts nothing in the dish.
_BETWEEN_PHRASES = re.compile(
    r"[,.;:!?()]|\b(?:(?:size|consistency|texture|shape) of|resembl\w+|(?:looks?|feels?) like"
    r"|thi\w+er than)"
    r"(?: (?:an?|small|large|fine|coarse|thick|heavy|wet))* \w+|\bturns? orange",
    re.IGNORECASE,
)
_BEFORE_AN_OBJECT = frozenset(stems("the a an it them together both each lightly until"))
_BEFORE_A_NOUN = frozenset(words("the a an each of in with add remaining reserved"))
_AFTER_A_NOUN = frozenset(words("and or in into to with until over"))
_PARTS = ("juice", "zest", "peel", "rind", "yolk", "white")  # "lemon zest" uses the lemon
_OF_ANY_KIND = frozenset(stems("oil flour sugar salt vinegar stock broth wine cheese rice water"))
# A word for a class names any member that the recipe has.
_CLASSES = {
    stem(name): frozenset(stems(members))
    for name, members in {
        "cheese": "cheddar parmesan mozzarella ricotta feta gruyere pecorino paneer brie gouda "
        "mascarpone parmigiano reggiano romano emmental halloumi",
        "pasta": "spaghetti macaroni linguine penne rigatoni fettuccine fusilli lasagna noodles "
        "tagliatelle orzo ziti vermicelli",
        "noodles": "spaghetti macaroni linguine fettuccine pasta vermicelli ramen udon soba",
        "fish": "cod salmon tuna tilapia halibut haddock catfish trout mackerel snapper herring "
        "sardines stockfish bass sole",
        "meat": "beef pork lamb mutton veal goat chicken turkey duck rabbit venison steak mince "
        "chuck",
        "wings": "wingettes",
        "bread": "buns rolls baguette loaf toast",
        "nuts": "almonds walnuts pecans cashews hazelnuts peanuts pistachios groundnuts",
        "beans": "chickpeas cowpeas soybeans",
        "chili": "jalapeno habanero serrano chipotle bonnet",
        "stock": "broth bouillon",
        "broth": "stock bouillon",
    }.items()
}
# These stand for what a recipe has or makes, whatever that is, so they are never extra.
_TOO_GENERAL = frozenset(
    stems(
        "vegetables greens herbs spices seasoning flavoring fruit berries meat seafood poultry fat "
        "topping powder salad pastry dough batter sauce gravy custard icing curd rub marinade "
        "toast broiler zest juice chips buns stock broth masala sweetener savory drippings syrup "
        "legs breasts drumsticks crumbs starch paste"
    )
)


class Usage(NamedTuple):
    given: int  # "salt and pepper" is two ingredients; "butter or oil" is one
    used: int
    extra: int

    @property
    def coverage(self) -> float:
        return 100 * self.used / self.given if self.given else 100.0

    @property
    def extra_share(self) -> float:
        return 100 * self.extra / self.given if self.given else 0.0


def common_names(recipes: Iterable[Iterable[Requirement]]) -> list[str]:
    """The ingredient list of a training split."""
    counts = Counter(
        name
        for requirements in recipes
        for name in {name for names in ingredients_of(requirements) for name in names}
    )
    # Without "melted butter" on the list, a text that has it is seen to name the butter.
    names = [
        name
        for name, count in counts.items()
        if count >= MIN_RECIPES
        and re.match(r"[^\W\d_]{3}", name)
        and is_name(name)
        and not is_state(words(name)[0])
    ]
    return sorted(sorted(names, key=lambda name: (-counts[name], name))[:MAX_NAMES])


class Lexicon:
    """Finds ingredients in text, given the list of all known ones."""

    def __init__(self, names: Iterable[str]) -> None:
        self._written = list(names)
        self._known = {stems(name): name for name in sorted(self._written, reverse=True)}

    def usage(self, requirements: Sequence[Requirement], text: str) -> Usage:
        """By whole words, with plurals folded and the longest name first."""
        named, extra = self._find(requirements, text)
        return Usage(len(named), sum(named), extra)

    def unnamed(self, requirements: Sequence[Requirement], text: str) -> list[str]:
        """The ingredients that the text leaves out."""
        pairs = zip(ingredients_of(requirements), self._find(requirements, text)[0], strict=True)
        return [" or ".join(names) for names, is_named in pairs if not is_named]

    def named(self, requirements: Sequence[Requirement], text: str) -> list[bool]:
        """For each line, whether the text names all that it lists."""
        found = dict(zip(by_stems(requirements), self._find(requirements, text)[0], strict=True))
        return [all(found[key] for key in by_stems([line])) for line in requirements]

    def _find(self, requirements: Sequence[Requirement], text: str) -> tuple[list[bool], int]:
        finder = _Finder(requirements, self._known)
        found = set(finder.mentions(text))
        return [bool(names & found) for names in finder.names], len(found - finder.own)

    def usage_released(self, requirements: Sequence[Requirement], text: str) -> Usage:
        """By raw substrings, as released: "oil" is found in "boil"."""
        text, lines = text.lower(), "\n".join(r.text for r in requirements).lower()
        given = _longest([name for name in self._written if name in lines])
        others = [
            name for name in self._written if name in text and not any(name in g for g in given)
        ]
        if not given:
            return Usage(1, 0, 1)  # coverage 0 and extra 100
        return Usage(len(given), sum(name in text for name in given), len(_longest(others)))


def _gloss(line: str) -> str:
    asides = re.findall(r"(?:\(|such as |like |preferably )([^()]*)", line)
    return " ".join(aside for aside in asides if not re.search(r"\b(for|not?|with|if)\b", aside))


def _longest(names: list[str]) -> list[str]:
    return [name for name in names if not any(name in other != name for other in names)]


class _Finder:
    """Finds one recipe's ingredients, and any other known ones, in a text."""

    def __init__(self, requirements: Sequence[Requirement], known: Mapping[Name, str]) -> None:
        given = ingredients_of(requirements)
        self._in_full = in_full = {stems(name) for names in given for name in names}
        # "oil" stands for "olive oil", unless plain oil is an ingredient too.
        self.names = [
            set(map(stems, names)) | ({f for name in names for f in _other_forms(name)} - in_full)
            for names in given
        ]
        self.own = set[Name]().union(*self.names)
        self._add_glosses(requirements, known)
        self._listed = set(stems(" ".join(line.text for line in requirements)))
        self._known = known

    def _add_glosses(self, requirements: Sequence[Requirement], known: Container[Name]) -> None:
        """A line may name its one ingredient twice, as in "greens, such as kale (cavolo nero)"."""
        names = dict(zip(by_stems(requirements), self.names, strict=True))
        for line in requirements:
            if len(keys := list(by_stems([line]))) == 1:
                runs = (run for n in (1, 2, 3) for run in ngrams(stems(_gloss(line.text)), n))
                names[keys[0]].update(r for r in runs if r in known and r not in self.own)
        self.own.update(*self.names)

    def mentions(self, text: str) -> list[Name]:
        """Longest first. Other ingredients count only if the recipe's lines lack their words."""
        found = []
        for phrase in map(words, _BETWEEN_PHRASES.split(text)):
            folded = tuple(map(stem, phrase))
            taken: set[int] = set()
            for length in range(min(_LONGEST_NAME, len(folded)), 0, -1):
                for start in range(len(folded) - length + 1):
                    name, span = folded[start : start + length], range(start, start + length)
                    if not taken.isdisjoint(span):
                        continue
                    if length == 2 and (joined := (stem("".join(phrase[start:][:2])),)) in self.own:
                        name = name if name in self.own else joined  # "bread crumbs"
                    if length == 1 and _is_command(phrase, start):
                        continue
                    is_verb = length == 1 and _BEFORE_AN_OBJECT.intersection(
                        folded[span.stop :][:1]
                    )
                    if name in self.own or (not is_verb and self._is_other(name)):
                        taken.update(span)
                        found.append(name)
        return found

    def _is_other(self, name: Name) -> bool:
        """Not so "black pepper" or "garlic cloves", for a recipe that has pepper and garlic."""
        if name not in self._known or (len(name) == 1 and name[0] in _TOO_GENERAL):
            return False
        if name[-1] in _OF_ANY_KIND and name[-1:] in self._in_full:
            return False
        unlisted = [word for word in words(self._known[name]) if stem(word) not in self._listed]
        has_own_part = len(unlisted) < len(name) and name[0] not in NO_NAME_ALONE
        return not all(
            has_own_part and (is_descriptor(word) or stem(word) in FORMS or word in _PARTS)
            for word in unlisted
        )


def _is_command(phrase: Sequence[str], position: int) -> bool:
    """Whether a word that could name a food is the verb: "spread the oil", "cream the butter"."""
    before, word, after = ["", *phrase, ""][position : position + 3]
    if word in MOSTLY_VERBS:
        return before not in _BEFORE_A_NOUN
    return word == "cream" and before in ("", "then") and after not in ("", *_AFTER_A_NOUN)


def _other_forms(name: str) -> Iterator[Name]:
    for form in short_forms(words(name)):
        folded = tuple(map(stem, form))
        yield folded
        yield (stem("".join(form)),)  # "corn starch" is "cornstarch"
        yield from ((folded[-1], part) for part in _PARTS)
        yield from ((word,) for word, members in _CLASSES.items() if folded[-1] in members)


_TOKEN = re.compile(r"\w+|[^\w\s]")


def requirement_coverage(
    requirements: Sequence[Requirement], text: str, lexicon: Lexicon, essential: bool = False
) -> float:
    pairs = zip(requirements, lexicon.named(requirements, text), strict=True)
    return _percentage([named for r, named in pairs if not (essential and r.optional)])


def requirement_coverage_released(
    requirements: Sequence[Requirement], text: str, essential: bool = False
) -> float:
    """Any token before a line's bracket counts, and any text after it makes the line optional."""
    said, covered = set(_TOKEN.findall(text.lower())), []
    for requirement in requirements:
        thing, *asides = requirement.text.lower().split("(")
        if len(asides) > 1:
            return 0.0
        if not (essential and asides and asides[0].partition(")")[2].strip()):
            covered.append(not said.isdisjoint(_TOKEN.findall(thing)))
    return _percentage(covered)


def _percentage(covered: Sequence[bool]) -> float:
    return 100 * fmean(covered) if covered else 100.0

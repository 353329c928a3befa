"""The distinct ingredients of some lines, the names that each goes by, and their use in a text.

Coverage and extra ingredients follow Appendix A.2 of Liu et al.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from recipeplan.errors import RecipeplanError
from recipeplan.recipes.records import Procedure, Requirement, is_descriptor, is_state
from recipeplan.recipes.words import inflections, stem, stems, words

Name = tuple[str, ...]  # the stems of its words

_ALTERNATIVES = re.compile(r",? (?:and/)?or |, |\s*/\s*")
_PAIR = re.compile(r"(?<!\bhalf)(?<!\bsweet),? (?:and|&) ")
# Last words that cooks leave out: "garlic cloves" are "the garlic", "vanilla extract" is "vanilla".
FORMS = frozenset(
    stems(
        "cloves leaves sprigs stalks sticks pods seeds slices pieces strips cubes flakes chunks "
        "wedges florets kernels breasts thighs fillets filets meat extract essence cheese root "
        "bulbs stems powder paste granules halves wings wingettes legs drumsticks steaks chops "
        "loin shoulder "
        "tenderloin belly roast parts ribs nuts peppers pasta noodles lettuce mushrooms threads "
        "rings hearts flesh crumbs mince shells weed chiles starch sauce puree packet mix blend "
        "spread"
    )
)
# Last words that are more often verbs, and whose action does not use the food of that name.
MOSTLY_VERBS = frozenset(
    words(
        "spread mix blend roast chop slice cube strip mince puree shell wrap roll dip rub glaze "
        "crumble sprinkle boil fry"
    )
)
NO_NAME_ALONE = ("cream", "baking", "pine")  # cream cheese is not cream


def ingredients_of(requirements: Iterable[Requirement]) -> list[list[str]]:
    """Each distinct ingredient, as the names of its alternatives."""
    return list(by_stems(requirements).values())


def by_stems(requirements: Iterable[Requirement]) -> dict[tuple[Name, ...], list[str]]:
    found: dict[tuple[Name, ...], list[str]] = {}
    for requirement in requirements:
        is_choice = re.search(r"\bor\b", requirement.object)
        for part in _PAIR.split(requirement.object):
            options = [name for name in _ALTERNATIVES.split(part) if words(name)]
            options = [name for name in options if is_name(name)] or options
            has_all = "," in part and not is_choice
            for names in [[name] for name in options] if has_all else [options]:
                if any(map(is_name, names)) or (names and part == requirement.object):
                    found.setdefault(tuple(map(stems, names)), names)
    return found


def is_name(text: str) -> bool:
    """Not so the "white" of "white or yellow onion"."""
    return not all(map(is_descriptor, words(text)))


def short_forms(name: Sequence[str]) -> Iterator[Sequence[str]]:
    """A name's words, and the shorter ways in which a cook may refer to it."""
    yield name
    endings = (name[start:] for start in range(1, len(name)))
    yield from (words_ for words_ in endings if words_[0] not in ("of", "the", "on", "and", "s"))
    if len(name) > 1 and stem(name[-1]) in FORMS and name[-2] not in NO_NAME_ALONE:
        yield from (form for form in short_forms(name[:-1]) if is_name(" ".join(form)))


def banned_phrases(avoid: Sequence[str]) -> set[str]:
    for phrase in avoid:
        if not words(phrase):
            raise RecipeplanError(f"cannot avoid {phrase!r}, which has no letter or digit")
    return {form for phrase in avoid for form in inflections(phrase.strip(" .,;:!?"))}


def own_words(recipe: Procedure) -> set[str]:
    listed = words(" ".join([recipe.title, *recipe.ingredients]))
    return {form for word in listed for form in inflections(word)}


def clauses(recipe: Procedure, avoid: Sequence[str] = ()) -> list[set[str]]:
    """For each ingredient, the phrases that name it. One that must be avoided has none."""
    return [
        {phrase for name in names if not _holds(name, avoid) for phrase in _phrases(name)}
        for names in ingredients_of(recipe.requirements)
    ]


def check_conflicts(recipe: Procedure, avoid: Sequence[str]) -> None:
    """For a decoder that requires every ingredient."""
    for names in ingredients_of(recipe.requirements):
        if all(_holds(name, avoid) for name in names):
            word = next(word for word in avoid if _holds(names[0], [word]))
            raise RecipeplanError(
                f"NeuroLogic must name {names[0]!r} in {recipe.title[:60]!r}, and so cannot avoid "
                f"{word!r}. Remove the ingredient, or use another method"
            )


def _holds(name: str, avoid: Sequence[str]) -> bool:
    """Peanut butter holds peanuts, and sour cream holds cream, but cream cheese does not."""
    text = f" {' '.join(stems(name))} "
    return any(
        text.endswith(phrase) if phrase.strip() in NO_NAME_ALONE else phrase in text
        for phrase in (f" {' '.join(stems(word))} " for word in avoid)
    )


@lru_cache(maxsize=1 << 14)
def _phrases(name: str) -> set[str]:
    """The whole name. Short forms let a recipe rush through its ingredients, and scored worse."""
    return {_as_noun(phrase) for phrase in (name.lower(), *inflections(name))}


def _as_noun(phrase: str) -> str:
    """So that "mix well" does not meet the clause of a cake mix."""
    return f"the {phrase}" if phrase in MOSTLY_VERBS else phrase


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
                gloss = stems(_gloss(line.text))
                runs = (gloss[start : start + n] for n in (1, 2, 3) for start in range(len(gloss)))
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

"""One output as text, which the host keeps up a token at a time."""

from collections.abc import Sequence

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.layout import Layout, Output


class Transcript:
    """Most tokens only add their letters to the step. The layout is asked about the others."""

    # Compact, since a batch goes through thousands of them at each token.
    __slots__ = (
        "__weakref__",
        "_first",
        "_limit",
        "_pieces",
        "_progress",
        "bans",
        "begun",
        "done",
        "layout",
        "plan",
        "prompt",
        "stage",
        "step",
        "text",
        "tokens",
    )

    def __init__(
        self,
        layout: Layout,
        prompt: list[int],
        limit: int,
        plan: Sequence[int] = (),
        bans: Constraints | None = None,
    ) -> None:
        self.layout, self.prompt, self.plan, self.bans = layout, prompt, plan, bans
        self.tokens: list[int] = []
        self.text = ""  # the unfinished step; empty unless a plain token can simply be added to it
        self.done = self.begun = False
        self._limit, self._pieces, self._progress = limit, layout.plain_pieces, Progress()
        self._locate()

    def push(self, token: int) -> None:
        piece = self._pieces[token]
        self.tokens.append(token)
        if piece and self.text:
            self.text += piece
        elif token in self.layout.stop_ids or self.layout.has_strayed(self.tokens):
            self.tokens.pop()
            self.done = True
            return
        else:
            self._locate()
        if self.bans:
            self._progress = self.bans.after(self._progress, token) or self._progress
        self.done = len(self.tokens) == self._limit

    def allows(self, token: int) -> bool:
        return not self.bans or self.bans.after(self._progress, token) is not None

    def step_with(self, token: int) -> str:
        """The unfinished step's words, if this token came next."""
        if self.text:
            return self.text + self.layout.additions[token]
        if self._first == len(self.tokens) and (piece := self._pieces[token]):
            return piece.lstrip()
        return self.layout.text([*self.tokens[self._first :], token])

    def output(self) -> Output:
        return Output(self.tokens, len(self.tokens) == self._limit)

    def _locate(self) -> None:
        place = self.layout.place(self.tokens)
        self.step = place.step if place else None
        self.stage = place.stage(self.plan) if place and self.plan else None
        self._first = len(self.tokens) - (len(place.tokens) if place else 0)
        is_open = place and place.tokens and self._pieces[place.tokens[-1]]
        self.text = self.layout.text(self.tokens[self._first :]) if is_open else ""


def steps_with(texts: list[Transcript], tokens: list[int]) -> list[str]:
    """`step_with` for each pair, without a call for each of the usual ones."""
    additions = texts[0].layout.additions
    return [
        one.text + additions[token] if one.text else one.step_with(token)
        for one, token in zip(texts, tokens, strict=True)
    ]

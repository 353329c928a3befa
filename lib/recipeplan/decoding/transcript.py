"""One output as text, which the host keeps up a token at a time."""

from collections.abc import Sequence

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.layout import Layout, Output


class Transcript:
    """Most tokens only add their letters to the step. The layout is asked about the others."""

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
        self.done = self.begun = False
        self._limit, self._pieces, self._progress = limit, layout.plain_pieces, Progress()
        self._locate()

    def push(self, token: int) -> None:
        piece = self._pieces[token]
        self.tokens.append(token)
        if piece and self._text:
            self._text += piece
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
        if piece := self._pieces[token]:
            if self._text:
                return self._text + piece
            if self._first == len(self.tokens):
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
        self._text = self.layout.text(self.tokens[self._first :]) if is_open else ""

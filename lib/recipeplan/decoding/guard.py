"""The guard against loops, which is the same for every decoder."""

from collections.abc import Callable, Collection, Sequence

Guard = Callable[[Sequence[int]], Collection[int]]  # an output so far -> the tokens that it bans


def word_guard(size: int, is_inside_word: Callable[[int], bool]) -> Guard:
    """No run of ``size`` words twice. Punctuation marks, digits and step breaks count as words.

    A word is known by its first token. A ban on a later one would only make the model misspell it.
    """
    return lambda tokens: repeating([t for t in tokens if not is_inside_word(t)], size)


def repeating(tokens: Sequence[int], size: int) -> set[int]:
    """The next tokens that would end a run of ``size`` for the second time. Size 0 bans none."""
    if not size:
        return set()
    last = tokens[len(tokens) - size + 1 :]
    ends = range(size - 1, len(tokens))
    return {tokens[end] for end in ends if tokens[end - size + 1 : end] == last}

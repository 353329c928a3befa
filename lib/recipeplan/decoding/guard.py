"""The guard against loops, which is the same for every decoder."""

from collections.abc import Sequence


def repeating(tokens: Sequence[int], size: int) -> set[int]:
    """The next tokens that would end a run of ``size`` for the second time. Size 0 bans none."""
    if not size:
        return set()
    last = tokens[len(tokens) - size + 1 :]
    ends = range(size - 1, len(tokens))
    return {tokens[end] for end in ends if tokens[end - size + 1 : end] == last}

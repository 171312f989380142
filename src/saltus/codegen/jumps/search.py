"""Finding the channel that a uniform number picks, from the cumulative rates.

One path alone would spend half of each jump waiting for the sums and this search, since the next jump needs
the channel. So it guesses the channel from a guide table, as in Chen and Asau (AIIE Trans. 6:163, 1974), and
the processor goes on to the next jump while the guess is checked. A wrong guess changes only the speed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from saltus.codegen.tracer import Local, block, converted, scratch, select, when
from saltus.jit.structs import Indices

# It is given the cumulative rates of all channels but the last, the total rate, and the uniform number.
Search = Callable[[list[Any], Any, Any], Any]

MAX_COUNTED = 8  # This many cumulative rates are compared one by one. More are bisected first.
BUCKETS = 128  # With more, each would be out of date by the time that it is read.
MOST_MISSED = 0.3  # Beyond this share of wrong guesses, waiting is quicker.
MEMORY, MISS = 6, 256  # The tally of wrong guesses gains MISS for each, and fades over 2**MEMORY jumps.


def search(sums: list[Any], total: Any, choice: Any) -> Any:
    """It has no branch, so it serves vectors too."""
    return _passed(sums, choice * total)


def _total(terms: list[Any]) -> Any:
    """By halves, which makes the chain of additions short."""
    half = len(terms) // 2
    return _total(terms[:half]) + _total(terms[half:]) if half else terms[0]


def _passed(sums: list[Any], threshold: Any) -> Any:
    """How many of these increasing sums the threshold has reached."""
    if len(sums) <= MAX_COUNTED:
        return _total([converted(each <= threshold, int) for each in sums])
    half = len(sums) // 2
    is_far = sums[half] <= threshold
    rest = [select(is_far, sums[at - half], sums[at]) for at in range(half)]
    return select(is_far, len(sums) - half, 0) + _passed(rest, threshold)


def empty_guide() -> Indices:
    """The channel that each bucket of uniform numbers last picked, and then the tally."""
    return np.zeros(BUCKETS + 1, np.int32)


class GuidedSearch:
    """A Search for one path. Call `keep_tally` after its last use."""

    def __init__(self, guide: Indices) -> None:
        self._guide, self._tally = guide, Local(guide[BUCKETS])

    def __call__(self, sums: list[Any], total: Any, choice: Any) -> Any:
        guide, tally = self._guide, self._tally
        bucket, threshold = converted(choice * float(BUCKETS), int), choice * total
        guess = guide[bucket]
        channel, is_trusted = Local(guess), tally.value < int(MOST_MISSED * (MISS << MEMORY))
        tally.value -= tally.value >> MEMORY
        with block() as leave:
            for _ in when(is_trusted):
                edges = scratch(len(sums) + 2)
                for at, edge in enumerate([0.0, *sums, total]):
                    edges[at] = edge
                leave((edges[guess] <= threshold) & (threshold < edges[guess + 1]), likely=True)
            guide[bucket] = channel.value = found = _passed(sums, threshold)
            tally.value += select(found == guess, 0, MISS)
        return channel.value

    def keep_tally(self) -> None:
        self._guide[BUCKETS] = self._tally.value

"""Sorted tallies of floats, from which quantiles are read.

A tally lists distinct values and how often each came. When there are more than `MAX_ENTRIES`, values that
differ only in their last `shift` bits share an entry, which keeps the smallest of them. The shift is the
least that fits, so a tally depends on its values alone, not on the order of merging. Merging takes linear
time. This is the uniform collapse of Epicoco et al., "UDDSketch", IEEE Access 8 (2020), on a float's bits.
"""

from saltus.jit.native import inline
from saltus.jit.structs import Longs, Struct

MAX_ENTRIES = 4096
MAGNITUDE = 2**63 - 1


class Tallies(Struct):
    """Tally i has the entries from `start[i]` up to `start[i + 1]`."""

    size: int
    start: Longs
    shift: Longs
    bits: Longs
    counts: Longs


@inline
def _rank(bits: int) -> int:
    """A whole number that sorts as the float with these bits does."""
    return bits ^ ((bits >> 63) & MAGNITUDE)


@inline
def _append(out: Tallies, first: int, end: int, shift: int, bits: int, count: int) -> int:
    if end > first and (out.bits[end - 1] ^ bits) >> shift == 0:
        out.counts[end - 1] += count
        return end
    out.bits[end], out.counts[end] = bits, count
    return end + 1


def merge_tallies(a: Tallies, b: Tallies, out: Tallies) -> None:
    """Merge `a` and `b`, which may repeat values, into `out`, which has room for the entries of both."""
    for tally in range(out.size):
        first = end = out.start[tally]
        i, i_end, j, j_end = a.start[tally], a.start[tally + 1], b.start[tally], b.start[tally + 1]
        shift = max(a.shift[tally], b.shift[tally])
        while i < i_end or j < j_end:
            if j == j_end or (i < i_end and _rank(a.bits[i]) <= _rank(b.bits[j])):
                end = _append(out, first, end, shift, a.bits[i], a.counts[i])
                i += 1
            else:
                end = _append(out, first, end, shift, b.bits[j], b.counts[j])
                j += 1
        while end - first > MAX_ENTRIES:
            shift, last, end = shift + 1, end, first
            for at in range(first, last):
                end = _append(out, first, end, shift, out.bits[at], out.counts[at])
        out.shift[tally], out.start[tally + 1] = shift, end

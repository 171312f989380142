"""The dependency graph, from slots to the channels that read them, and the channels that await an update.

Going through slots keeps the graph linear in the channels, where one from channel to channel is quadratic.
"""

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Flags, Indices, Struct
from saltus.kernels.state.tables import ONE, Cells, Channels
from saltus.numerics.containers.lists import Lists


class Stale(Struct):
    """A stack that holds no channel twice."""

    readers: Lists
    channels: Indices
    count: int
    marked: Flags


def stale(cells: Cells, channels: Channels) -> Stale:
    every, (reading, read) = np.arange(channels.size), channels.reads.pairs()
    slots = np.concatenate([channels.owner, channels.partner, read])
    readers = np.concatenate([every, every, reading])
    return Stale(
        readers=Lists.grouping(slots[slots != ONE], readers[slots != ONE], cells.size),
        channels=every,
        marked=np.zeros(channels.size),
    )


@inline
def mark(stale: Stale, channel: int) -> None:
    if not stale.marked[channel]:
        stale.marked[channel], stale.channels[stale.count] = 1, channel
        stale.count += 1


@inline
def mark_all(stale: Stale, channels: int) -> None:
    stale.count = channels
    for channel in range(channels):
        stale.marked[channel], stale.channels[channels - 1 - channel] = 1, channel


@inline
def mark_readers(stale: Stale, slot: int) -> None:
    for at in range(stale.readers.start[slot], stale.readers.start[slot + 1]):
        mark(stale, stale.readers.items[at])


@inline
def mark_changes(stale: Stale, slots: Indices, first: int, last: int) -> None:
    for at in range(first, last):
        mark_readers(stale, slots[at])


@inline
def take(stale: Stale) -> int:
    stale.count -= 1
    channel = stale.channels[stale.count]
    stale.marked[channel] = 0
    return channel

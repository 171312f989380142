"""Stays of any distribution: each individual of a compartment has its own time to leave.

A STAY cell follows the compartment's count. When the count rises, each newcomer draws its stays, and queues
the first to end. When it falls, individuals are chosen uniformly, and their entries are withdrawn. Either
costs O(log n) for each individual, and O(1) where every stay has the same length.

In a small model, an individual is only a time in the delay line of the stay that it will end. The cell then
counts just those that are in no line.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.pointers import prefetch
from saltus.kernels.core.actions import key_draws
from saltus.kernels.core.cells import follow_clamped, touch
from saltus.kernels.core.commit import commit_jump
from saltus.kernels.core.fetching import BEYOND_CACHE, fetch_action, fetch_compartment, fetch_slot
from saltus.kernels.core.lines import join, line_of, note_due
from saltus.kernels.core.rates import fail
from saltus.kernels.core.scheduling import MAX_CASCADE, by_the_end, enter_arrival
from saltus.kernels.state.codes import Family, Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import ENDS_STAY, TIME
from saltus.numerics.containers import NO_ITEM, delay_line
from saltus.numerics.containers.priority_queue import withdraw
from saltus.numerics.random.stream import uniform


@outline
def update(path: Path) -> None:
    """Only STAY cells are waiting. Those that find a buffer full wait on, and are taken up once it has grown.

    Nothing is drawn in between, so a path does not depend on the size of its buffers.
    """
    spread, table, top = path.events.spread, path.events.stays.table, path.cells.levels - 1
    path.x[TIME] = path.t
    while spread.waiting[top]:
        cell = spread.queue[spread.first[top] + spread.waiting[top] - 1]
        compartment = path.cells.serves[cell]
        gain = int(path.x[table.species[compartment]] - path.x[cell]) - _in_lines(path, compartment, False)
        for _ in range(-gain):
            _remove_any(path, compartment, cell)
        for left in range(gain, 0, -1):
            if path.fault or path.full or not _make_room(path, compartment, int(path.x[cell]), left):
                return
            _admit(path, compartment, cell)
        if path.fault:
            return
        spread.queued[cell] = 0
        spread.waiting[top] -= 1
        spread.size -= 1
    if table.size > BEYOND_CACHE:
        fetch_action(path, path.events.action[path.events.queue.first])


def end(path: Path, action: int, entry: int) -> None:
    """The entry is NO_ITEM for a stay that has left a line."""
    events, stays, table = path.events, path.events.stays, path.events.stays.table
    if path.t != stays.instant:
        stays.instant, stays.issued = path.t, events.issued
    elif events.issued - stays.issued > MAX_CASCADE:
        individuals = events.queue.size
        for line in range(events.n_lines):
            individuals += events.lines[line].mask
        if events.issued - stays.issued > MAX_CASCADE + table.most_stays * individuals:
            fail(path, Fault.CASCADE, action, events.issued - stays.issued)
            return
    cell = path.actions.window[action]
    if table.size > BEYOND_CACHE:
        _fetch_end(path, action, cell)
    if entry != NO_ITEM:
        _unlist(path, path.cells.serves[cell], cell, stays.position[entry])
    touch(path, cell)  # A reactant that is also a product leaves the count as it is, but enters anew.
    commit_jump(path, action, True)


@inline
def _fetch_end(path: Path, action: int, cell: int) -> None:
    """Ask for what the end of this stay reads, and for the action of the next entry."""
    events, changes = path.events, path.actions.changes
    fetch_compartment(path, cell)
    prefetch(path.actions.amounts, changes.start[action])
    for at in range(changes.start[action], changes.start[action + 1]):
        fetch_slot(path, changes.items[at])
    prefetch(events.action, events.queue.first)
    prefetch(events.stays.position, events.queue.first)


def follow_action(path: Path, action: int, time: float) -> None:
    """Bring the compartments up to date after an action that generated code has made."""
    path.t, changes, followers = time, path.actions.changes, path.cells.followers
    if path.actions.flags[action] & ENDS_STAY:
        touch(path, path.actions.window[action])
    for slot in range(changes.start[action], changes.start[action + 1]):
        for at in range(followers.start[changes.items[slot]], followers.start[changes.items[slot] + 1]):
            if path.cells.family[followers.items[at]] == Family.STAY:
                touch(path, followers.items[at])
    update(path)
    path.full |= path.fault != 0  # This takes the path out of the generated loop.


@inline
def _in_lines(path: Path, compartment: int, with_gaps: bool) -> int:
    ways, total = path.events.stays.table.stays, 0
    for at in range(ways.start[compartment], ways.start[compartment + 1]):
        number = line_of(path, path.actions.later[ways.items[at]])
        if number != NO_ITEM:
            line = path.events.lines[number]
            total += delay_line.places(line) - (0 if with_gaps else line.gaps)
    return total


@inline
def _admit(path: Path, compartment: int, cell: int) -> None:
    actions, stays, ways = path.actions, path.events.stays, path.events.stays.table.stays
    shortest, winner = np.inf, NO_ITEM
    for at in range(ways.start[compartment], ways.start[compartment + 1]):
        action = ways.items[at]
        key_draws(path, action)
        follow_clamped(path, actions.plan, action)
        length = path.x[actions.delay[action]]
        if not length >= 0:
            fail(path, Fault.BAD_DELAY, action, length)
            return
        if length < shortest:
            shortest, winner = length, action
    entry, position = NO_ITEM, int(path.x[cell])
    if path.t + shortest < np.inf:
        later, time = actions.later[winner], by_the_end(path, path.t + shortest)
        if line_of(path, later) != NO_ITEM:
            join(path, line_of(path, later), time)
            return
        last = path.events.queue.back
        entry = enter_arrival(path, later, time)
        stays.position[entry], stays.ahead[entry] = position, last
    stays.members[stays.start[compartment] + position] = entry
    path.x[cell] += 1


@inline
def _remove_any(path: Path, compartment: int, cell: int) -> None:
    """A choice that falls on a gap in a line is made again."""
    stays, listed = path.events.stays, int(path.x[cell])
    while True:
        count = listed + _in_lines(path, compartment, True)
        position = min(int(uniform(path.stream) * count), count - 1) if count > 1 else 0
        if position < listed:
            entry = stays.members[stays.start[compartment] + position]
            _unlist(path, compartment, cell, position)
            if entry != NO_ITEM:
                withdraw(path.events.queue, entry, stays.ahead)
            break
        if _withdraw_from_lines(path, compartment, position - listed):
            break
    note_due(path)


@inline
def _withdraw_from_lines(path: Path, compartment: int, place: int) -> bool:
    ways = path.events.stays.table.stays
    for at in range(ways.start[compartment], ways.start[compartment + 1]):
        number = line_of(path, path.actions.later[ways.items[at]])
        if number != NO_ITEM:
            line = path.events.lines[number]
            if place < delay_line.places(line):
                return delay_line.withdraw(line, place)
            place -= delay_line.places(line)
    return False


@inline
def _unlist(path: Path, compartment: int, cell: int, position: int) -> None:
    """The last of the list takes its place."""
    stays = path.events.stays
    path.x[cell] -= 1
    start = stays.start[compartment]
    stays.members[start + position] = last = stays.members[start + int(path.x[cell])]
    if last != NO_ITEM:
        stays.position[last] = position


@inline
def _make_room(path: Path, compartment: int, listed: int, entering: int) -> bool:
    """Move a list that is too short to the end of `members`. Returns False if that must grow first."""
    stays, count = path.events.stays, listed + entering
    if count <= stays.room[compartment]:
        return True
    room = max(count, 2 * stays.room[compartment])
    if stays.used + room > stays.size:
        stays.wanted, path.full = room, 1
        return False
    for at in range(listed):
        stays.members[stays.used + at] = stays.members[stays.start[compartment] + at]
    stays.start[compartment], stays.room[compartment] = stays.used, room
    stays.used += room
    return True

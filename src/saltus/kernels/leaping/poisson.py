"""Tau-leaping (Cao, Gillespie and Petzold, J. Chem. Phys. 124:044109, 2006): approximate, O(channels) a leap.

Over a leap, each channel fires a Poisson number of times. A channel is *critical*, and fires singly and
exactly, if a few firings would exhaust a reactant, if it has an effect or a delay, or if its rate is not
nearly constant over its window. Where a leap would hold only a few jumps, every channel is.

A leap is drawn again at half the length unless what it consumes is there at its start. Any part of it can
then be applied, which is how output inside a leap is interpolated without changing the path.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Flags, Indices, Reals, Struct
from saltus.kernels.bounds.enclosure import value_at
from saltus.kernels.core.actions import fire_compound, settle
from saltus.kernels.core.cells import collect_changes, compute, touch
from saltus.kernels.core.rates import add_changes, fail, rate
from saltus.kernels.state.codes import Family, Fault
from saltus.kernels.state.path import NO_CHANNEL, Path
from saltus.kernels.state.tables import DEFERS, SPECIES, START, THINNED, Actions, Cells, Channels
from saltus.numerics.arithmetic.counts import MAX_COUNT
from saltus.numerics.random.discrete import poisson
from saltus.numerics.random.stream import exponential, uniform

CRITICAL_FIRINGS = 10
FEWEST_JUMPS, EXACT_STEPS = 10, 100  # a leap shorter than the first gives way to that many exact steps
STEADY = 0.9  # the least ratio of a varying rate's bounds at which it leaps
SHAVE = 1e-9  # of a fixed leap: what is left before a multiple of it is only rounding
GOLDEN = 0.6180339887498949


class Leaping(Struct):
    tau: float  # 0 where it adapts
    epsilon: float
    single: Flags  # channels that never leap
    moving: Indices  # the slots that channels change,
    n_moving: int
    order: Reals  # and by slot, how many times faster than it a rate may change
    rates: Reals
    critical: Flags
    firings: Reals
    mean: Reals  # by slot: the rates at which it changes, spreads and is consumed
    variance: Reals
    consumed: Reals
    kept: Reals  # the state at the leap's start, while `x` shows a later one
    kept_jumps: int
    shown: int
    start: float
    end: float
    phase: float
    leaps: int  # some channel is not critical
    exact_steps: int


def build(cells: Cells, channels: Channels, actions: Actions, tau: float, epsilon: float) -> Leaping:
    order, (reader, read) = np.ones(cells.size), channels.reads.pairs()
    orders = (channels.owner > 0) + 1.0 * (channels.partner > 0) + 2.0 * (channels.reads.lengths() > 0)
    for slots, values in ((channels.owner, orders), (channels.partner, orders), (read, orders[reader])):
        np.maximum.at(order, slots, values)
    order[cells.followers.lengths() > 0] = max(order.max(), 2)
    moving = np.unique(actions.changes.items[: actions.changes.start[channels.size]])
    single = (actions.flags & DEFERS > 0) | (actions.targets.lengths() > 0)
    by_channel = dict.fromkeys(("rates", "critical", "firings"), channels.size)
    sizes = by_channel | dict.fromkeys(("mean", "variance", "consumed", "kept"), cells.size)
    buffers = {name: np.zeros(size) for name, size in sizes.items()}
    return Leaping(
        tau=tau, epsilon=epsilon, single=single, moving=moving, n_moving=len(moving), order=order, **buffers
    )


def jump(path: Path, state: Leaping) -> None:
    """Leap up to `path.horizon`. A leap never passes anything on the agenda, or the end of a window."""
    if path.restart:
        path.restart = state.shown = state.exact_steps = 0
    elif state.shown:
        _hide(path, state)
    while path.work > 0:
        if not path.pending:
            collect_changes(path)
            _plan(path, state)
        path.t_next = state.end
        if path.fault or state.end == np.inf:
            return
        if state.end > path.horizon and not (path.horizon == path.covered and state.end == path.expiry):
            if state.leaps:
                _show(path, state, path.horizon)
            return
        path.work -= 1
        path.t, path.pending = state.end, 0
        if not _land(path, state):
            return


@inline
def _plan(path: Path, state: Leaping) -> None:
    """Choose the next leap, its firings, and the critical channel that ends it, if one does."""
    total = 0.0
    for channel in range(path.channels.size):
        state.rates[channel] = rate(path, channel)
        total += state.rates[channel]
    tau, rare = np.inf, total
    state.exact_steps -= 1
    state.leaps = state.exact_steps < 0
    if state.leaps:
        tau, rare = _select(path, state)
        if not state.tau and tau * total < FEWEST_JUMPS:
            state.exact_steps, state.leaps, tau, rare = EXACT_STEPS, 0, np.inf, total
        state.leaps &= rare < total
    path.pending, path.channel, state.start = 1, NO_CHANNEL, path.t
    wait = exponential(path.stream) / rare + path.carry
    end = min(path.t + tau, path.due, path.expiry) if state.leaps else np.inf
    if state.tau and state.leaps:
        taken = np.floor((path.t - path.x[START]) / state.tau + SHAVE)
        end = min(end, path.x[START] + state.tau * (taken + 1))
    state.end = min(path.t + wait, end)
    fires = path.t + wait < end
    while state.leaps and not path.fault and not _draw(path, state):
        state.end, fires = path.t + (state.end - path.t) / 2, False
    path.carry = wait - (state.end - path.t) if fires else 0.0
    if fires:
        left = uniform(path.stream) * rare
        for channel in range(path.channels.size):
            if state.rates[channel] and (state.critical[channel] or not state.leaps) and left >= 0:
                path.channel, left = channel, left - state.rates[channel]
    elif state.end == path.t:  # a leap too short to move the clock
        state.exact_steps = EXACT_STEPS


@outline
def _select(path: Path, state: Leaping) -> tuple[float, float]:
    """Mark the critical channels. Returns the longest leap that the others allow, and the critical total."""
    x, changes, amounts = path.x, path.actions.changes, path.actions.amounts
    for at in range(state.n_moving):
        slot = state.moving[at]
        state.mean[slot] = state.variance[slot] = state.consumed[slot] = 0.0
    rare = 0.0
    for channel in range(path.channels.size):
        first, last, speed = changes.start[channel], changes.start[channel + 1], state.rates[channel]
        critical = state.single[channel] != 0
        for at in range(first, last):
            critical |= x[changes.items[at]] + CRITICAL_FIRINGS * amounts[at] < 0
        if path.actions.flags[channel] & THINNED:
            window = path.actions.window[channel]
            critical |= path.bounds.floor[window] < STEADY * abs(x[path.bounds.table.cell[window]])
        state.critical[channel] = critical
        rare += speed if critical else 0.0
        for at in range(first, first if critical else last):
            slot, amount = changes.items[at], amounts[at]
            state.mean[slot] += amount * speed
            state.variance[slot] += amount * amount * speed
            state.consumed[slot] += max(-amount, 0.0) * speed
    tau = np.inf
    for at in range(0 if state.tau else state.n_moving):
        slot = state.moving[at]
        if path.cells.flags[slot] & SPECIES and state.variance[slot]:
            change = max(state.epsilon * x[slot] / state.order[slot], 1.0)
            tau = min(tau, change / abs(state.mean[slot]), change * change / state.variance[slot])
            # Where gains balance losses, neither limit keeps a leap within the species' lifetime, and
            # variances and oscillations would grow whatever epsilon is.
            tau = min(tau, max(state.epsilon * x[slot], 1.0) / state.consumed[slot])
    if tau == np.inf and not state.tau:  # they change no species, so any length is exact
        tau = max(path.t - x[START], 1.0)
    return tau, rare


@outline
def _draw(path: Path, state: Leaping) -> bool:
    """Draw the firings. Returns whether what they consume is there."""
    x, changes, amounts, length = path.x, path.actions.changes, path.actions.amounts, state.end - path.t
    for at in range(state.n_moving):
        state.consumed[state.moving[at]] = 0.0
    enough, state.phase = True, uniform(path.stream)
    for channel in range(path.channels.size):
        expected = 0.0 if state.critical[channel] else state.rates[channel] * length
        if expected and path.actions.flags[channel] & THINNED:
            window = path.actions.window[channel]
            expected *= value_at(path, window, path.t + length / 2) / x[path.bounds.table.cell[window]]
        state.firings[channel] = firings = poisson(path.stream, expected) if expected else 0.0
        for at in range(changes.start[channel], changes.start[channel + 1] if firings else 0):
            slot = changes.items[at]
            state.consumed[slot] -= min(amounts[at], 0.0) * firings
            enough &= state.consumed[slot] <= x[slot]
            if not x[slot] + amounts[at] * firings <= MAX_COUNT:
                path.slot = slot
                fail(path, Fault.BAD_COUNT, channel, x[slot] + amounts[at] * firings)
    return enough


@outline
def _apply(path: Path, state: Leaping, share: float) -> None:
    """Fire a share of the leap. Each channel rounds it up or down at random, but the same way each time."""
    changes = path.actions.changes
    for channel in range(path.channels.size):
        firings = state.firings[channel]
        if firings and share < 1:
            offset = state.phase + GOLDEN * channel
            firings = np.floor(firings * share + (offset - np.floor(offset)))
        for at in range(changes.start[channel], changes.start[channel + 1] if firings else 0):
            path.x[changes.items[at]] += path.actions.amounts[at] * firings
        path.n_jumps += int(firings)
        if path.n_jumps > path.max_jumps and share == 1:
            fail(path, Fault.SPENT, channel, 0.0)


@inline
def _land(path: Path, state: Leaping) -> bool:
    """Fire the leap, then its critical channel. Returns whether to go on without the driver."""
    channel = path.channel
    if state.leaps:
        for at in range(state.n_moving if path.has_events else 0):
            touch(path, state.moving[at])
        _apply(path, state, 1.0)
        path.leaps += 1
        path.moved, path.t_moved = 1, path.t
        if path.has_events:
            settle(path)
            path.horizon = min(path.horizon, path.due, path.covered)
    if channel != NO_CHANNEL and not path.fault and (not state.leaps or rate(path, channel)):
        flags = path.actions.flags[channel]
        if not flags & THINNED or path.bounds.accept(path, channel):
            if path.n_jumps == path.max_jumps:
                fail(path, Fault.SPENT, channel, 0.0)
            elif flags & ~THINNED | path.stepping | path.handed_over:
                return fire_compound(path, channel)
            else:
                add_changes(path, channel)
                path.n_jumps += not path.fault
                path.t_moved = path.t
    return not (path.fault or path.stepping or path.full or min(path.horizon, path.covered) <= path.t)


@outline
def _show(path: Path, state: Leaping, time: float) -> None:
    """Put the state at a time inside the leap into `x`, and have the driver come back for any later one."""
    x, cells = path.x, path.cells
    for slot in range(cells.size):
        state.kept[slot] = x[slot]
    state.kept_jumps, state.shown = path.n_jumps, 1
    _apply(path, state, (time - state.start) / (state.end - state.start))
    for at in range(cells.eager.start[cells.levels]):
        cell = cells.eager.items[at]
        if cells.family[cell] >= 0 or cells.family[cell] == Family.SUM:
            x[cell] = compute(path, cell)
    path.t_next = np.nextafter(time, np.inf)


@inline
def _hide(path: Path, state: Leaping) -> None:
    for slot in range(path.cells.size):
        path.x[slot] = state.kept[slot]
    path.n_jumps, state.shown = state.kept_jumps, 0

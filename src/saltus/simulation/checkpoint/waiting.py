"""Storing what a path waits for, as two tables: the state of each event, and the event queue."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from saltus.errors import ModelError
from saltus.expr.axes import find_keys
from saltus.kernels.core.scheduling import NO_TIMER, SPENT_EPOCH
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family
from saltus.kernels.state.path import Path
from saltus.numerics.containers import NO_ITEM
from saltus.numerics.containers.priority_queue import PriorityQueue
from saltus.simulation.parts.events import grow_queue, lines
from saltus.simulation.plan import Plan

Columns = dict[str, Any]
INTERNAL = -1  # marks a rule or a carried value that is saltus's own bookkeeping, and is not stored


def _named(plan: Plan, actions: np.ndarray) -> Columns:
    """Each action's rule and element, and whether it is the half that comes after a delay."""
    program, own = plan.program, len(plan.model.rules)
    callbacks = len(program.request.callbacks)
    hidden = len(program.rules) - own - callbacks
    numbers = np.array([*range(own), *[INTERNAL] * hidden, *range(own, own + callbacks), INTERNAL])
    delayed = (actions >= program.channels.size) & (program.actions.flags[actions] & tables.TRIGGERS == 0)
    return {"rule": numbers[program.rule[actions]], "element": program.element[actions], "delayed": delayed}


def _rows(table: Columns, wanted: Columns) -> np.ndarray:
    """Where each wanted row is in a table of distinct rows. Only the table's columns are compared."""
    pairs = [(np.asarray(table[name], int) + 1, np.asarray(wanted[name], int) + 1) for name in table]
    sizes = [max(ours.max(initial=0), theirs.max(initial=0)) + 1 for ours, theirs in pairs]
    have, want = (np.ravel_multi_index(columns, sizes) for columns in zip(*pairs, strict=True))
    order = np.argsort(have, kind="stable")
    if ((rows := find_keys(have[order], want, -1)) < 0).any():
        raise ModelError("This checkpoint does not fit its own model. It has been damaged or changed.")
    return order[rows]


def _actions(plan: Plan, wanted: Columns) -> np.ndarray:
    if not len(wanted["rule"]):
        return np.empty(0, int)
    named = _named(plan, np.arange(plan.program.actions.size))
    (kept,) = np.nonzero(named["rule"] != INTERNAL)
    return kept[_rows({name: column[kept] for name, column in named.items()}, wanted)]


def _conditions(plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The cells that hold events' conditions, and the action that each triggers."""
    cells = np.flatnonzero(plan.program.cells.family == Family.TRIGGER)
    return cells, plan.program.cells.serves[cells]


def events(plan: Plan, path: Path) -> Columns:
    """For each element of an event: whether its condition is true, and whether it has had its one run."""
    actions, (cells, served) = plan.program.actions, _conditions(plan)
    triggers = np.flatnonzero(actions.flags & tables.TRIGGERS)
    table = _named(plan, triggers)
    table["true"] = np.isin(triggers, served[path.x[cells] != 0])
    table["spent"] = path.events.epochs[actions.later[triggers] - path.channels.size] == SPENT_EPOCH
    return {name: column[table["rule"] != INTERNAL] for name, column in table.items()}


def set_events(plan: Plan, path: Path, table: Columns) -> None:
    triggers, (cells, served) = _actions(plan, table), _conditions(plan)
    path.x[cells] = np.isin(served, triggers[table["true"]])
    path.events.epochs[:] = 0
    path.events.epochs[plan.program.actions.later[triggers[table["spent"]]] - path.channels.size] = (
        SPENT_EPOCH
    )


def queue(plan: Plan, path: Path) -> Columns:
    """The queued timer ticks, delayed jumps and event effects, in order, with the values that they carry."""
    held, queued, flags = path.events, path.events.queue, plan.program.actions.flags
    entries = np.flatnonzero(queued.time < np.inf)
    actions = held.action[entries]
    stale = held.epoch[entries] != held.epochs[np.maximum(actions - path.channels.size, 0)]
    entries = entries[
        ~(stale & (flags[actions] & tables.FLEETING > 0)) & (_named(plan, actions)["rule"] != INTERNAL)
    ]
    columns: list[Any] = [
        [each[entries] for each in (queued.time, queued.tie, queued.rank, held.action)] + [entries]
    ]
    for line in lines(held):
        columns.append(np.broadcast_arrays(line.times(), -np.inf, line.action << 32, line.action, NO_ITEM))
    times, ties, ranks, actions, entries = map(np.concatenate, zip(*columns, strict=True))
    order = np.lexsort([ranks, ties, times])
    actions, entries = actions[order], entries[order]
    carried, sources, places = _carried(plan, actions)
    kept = carried["source"] != INTERNAL
    carried["value"] = held.payload[entries[carried["row"]].astype(int) * held.width + places]
    return _named(plan, actions) | {
        "time": times[order],
        "priority": -ties[order],
        "sources": sources,
        "carried": {name: column[kept] for name, column in carried.items()},
    }


def set_queue(plan: Plan, path: Path, table: Columns) -> None:
    held, program, actions = path.events, plan.program.actions, _actions(plan, table)
    times, is_queued = table["time"], np.ones(len(actions), bool)
    for line in lines(held):
        line.fill(times[actions == line.action])
        is_queued &= actions != line.action
    count, queued, entry_of = int(is_queued.sum()), actions[is_queued], np.cumsum(is_queued) - 1
    while held.queue.size < count + held.reserve:
        grow_queue(held)
    held.queue = PriorityQueue.of(
        times[is_queued], -table["priority"][is_queued], queued << 32 | np.arange(count), held.queue.size
    )
    held.issued, held.epoch[:], held.timer[:], held.action[:count] = count, 0, NO_TIMER, queued
    path.due = times.min(initial=np.inf)
    timers = {action: timer for timer, action in enumerate(program.timed.tolist())}
    for row in np.flatnonzero(np.isin(actions, program.timed)):
        held.timer[entry_of[row]] = timer = timers[actions[row]]
        listed = program.times[program.first_time[timer] : program.first_time[timer + 1]]
        if period := program.period[timer]:
            before_first = listed[0] - period if len(listed) else plan.t0
            held.ticks[timer] = round((times[row] - before_first) / period)
        else:
            held.ticks[timer] = listed.searchsorted(times[row]) + 1  # equal times tick together
    carried, _, places = _carried(plan, actions, table["sources"])
    values, kept = times[carried["row"]], carried["source"] != INTERNAL
    if kept.any():
        stored = {name: table["carried"][name] for name in carried}
        rows = _rows(stored, {name: column[kept] for name, column in carried.items()})
        values[kept] = table["carried"]["value"][rows]
    held.payload[entry_of[carried["row"]] * held.width + places] = values


def _carried(
    plan: Plan, actions: np.ndarray, known: Iterable[object] = ()
) -> tuple[Columns, list[object], np.ndarray]:
    """What each carried value is for: an element of a symbol to assign, or of a draw that was made.

    Returns a table of those, the symbols and draws that it numbers (the `known` ones first), and each value's
    place in its payload.
    """
    program, sources = plan.program, {source: number for number, source in enumerate(known)}
    rows, slots = program.actions.carried.pairs(actions)
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    source, element = np.full((2, len(rows)), INTERNAL)
    captured = program.actions.flags[actions[rows]] & tables.CAPTURED > 0
    targets = program.actions.targets
    slots[captured] = targets.items[targets.start[actions[rows[captured]]] + places[captured]]
    for symbol, own, positions in program.constants.owners(np.where(captured, slots, INTERNAL)):
        if symbol.name:  # a nameless symbol holds the time of the assignment
            source[own], element[own] = sources.setdefault(symbol, len(sources)), positions
    families = program.cells.family[slots]
    for family in np.unique(families[~captured]):
        own = np.flatnonzero(~captured & (families == family))
        source[own] = sources.setdefault(program.families[family], len(sources))
        element[own] = np.arange(len(own)) - rows[own].searchsorted(rows[own])  # within its own action
    return {"row": rows, "source": source, "element": element}, list(sources), places

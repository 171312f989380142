"""Saying that a path's clock has all but stopped, or that a path with no end keeps going.

The run goes on, since no pace proves that it never ends: growth that looks explosive may yet level off.
"""

import sys
from collections import Counter, deque
from collections.abc import Iterator
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from saltus.kernels.batch import IDLE, Batch
from saltus.kernels.events.queue import first_action
from saltus.kernels.lanes import Lanes, present
from saltus.kernels.state.codes import WindowKind
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import SILENT, START
from saltus.lowering.program import Program

# All in seconds of running.
GRACE = 0.5  # before the first look, so that short runs pay nothing
GAP = 0.04  # between looks
LONGEST_GAP = 0.5  # more than this went on something else, such as compiling or an idle Integrator
RECENT = 3.0  # over which the pace is measured
PATIENCE = 5.0  # with a path that has no end
HOPELESS = 3600.0  # still to go,
TEDIOUS = 60.0  # or this, on a path that has slowed
SLOWED = 5  # by this factor from its mean pace
EQUATIONS, UNKNOWN = -1, -2  # in place of an action


class Look(NamedTuple):
    seconds: float
    t: float
    action: int  # that was next


class Stall:
    """Watches the paths of one thread, and speaks once."""

    last_said = -np.inf  # by any thread

    def __init__(self, program: Program) -> None:
        self.program, self.seconds, self.due, self.read = program, 0.0, GRACE, monotonic()
        self.paths: dict[int, tuple[float, deque[Look]]] = {}  # when each began, and the recent looks at it

    def watch(self, holder: Any, lanes: Any = None) -> None:
        """Call when a kernel has left its Path or Batch unfinished."""
        earlier, self.read = self.read, monotonic()
        self.seconds += min(self.read - earlier, LONGEST_GAP)
        if self.seconds < self.due:
            return
        known, self.paths = self.paths, {}
        for name, path, t, action in _running(holder, lanes):
            began, looks = self.paths[path.index] = known.get(path.index, (self.due - GRACE, deque()))
            looks.append(Look(self.seconds, t, action))
            while len(looks) > 1 and looks[1].seconds <= self.seconds - RECENT:
                looks.popleft()
            if looks[0].seconds > self.seconds - RECENT:
                continue
            if found := self._judge(path, began, looks):
                found = f"the clock of {name} has all but stopped at t={t:.10g}: {found}"
            elif self.seconds - began >= PATIENCE and _is_endless(path, holder):
                found = (
                    f"{name} is still going at t={t:.10g}. With no end time, it runs past its last output, "
                    "until an event stops it or nothing can fire. Give it a finite end, or an event with "
                    "stop=True."
                )
            if found:
                if self.read - Stall.last_said > RECENT:
                    Stall.last_said = self.read
                    say(f"{found} The run goes on; Ctrl-C ends it.")
                self.due = np.inf
                return
        self.due = self.seconds + GAP

    def _judge(self, path: Path, began: float, looks: deque[Look]) -> str:
        """What is wrong, if anything. A path with no end is asked to double its age."""
        first, last, start = looks[0], looks[-1], float(path.x[START])
        goal = float(path.until) if path.until < np.inf else 2 * last.t - start
        seconds, gained = last.seconds - first.seconds, last.t - first.t
        has_slowed = SLOWED * gained / seconds < (last.t - start) / (last.seconds - began)
        if (goal - last.t) * seconds < gained * (TEDIOUS if has_slowed else HOPELESS):
            return ""
        ahead = f", and has to reach t={goal:.10g}" * bool(path.until < np.inf)
        actions = [look.action for look in looks if look.action != UNKNOWN]
        if actions and Counter(actions).most_common(1)[0][0] == EQUATIONS:
            blame = " Most of the work is in the steps of its equations. Check them for a singularity."
        elif actions := [action for action in actions if action != EQUATIONS]:
            blame = (
                f" The busiest rule is {busiest(self.program, actions)}. Check it for runaway growth or a "
                "wrong unit, or set max_jumps."
            )
        else:
            blame = ""
        return f"it gained {gained:.2g} in {seconds:.0f} s{ahead}.{blame}"


def say(message: str) -> None:
    print(f"saltus: {message}", file=sys.stderr, flush=True)


def busiest(program: Program, actions: list[int]) -> str:
    """The commonest action of the commonest rule."""
    rule = Counter(program.rule[actions].tolist()).most_common(1)[0][0]
    return program.describe(
        Counter(each for each in actions if program.rule[each] == rule).most_common(1)[0][0]
    )


def _is_endless(path: Path, holder: Path | Batch) -> bool:
    """A step of an Integrator has an end of its own."""
    return bool(path.until == np.inf and not (path is holder and path.stepping))


def _running(holder: Any, lanes: Any) -> Iterator[tuple[str, Path, float, int]]:
    """Each path under way, with its name, its time and its next action. A GPU's are out of sight."""
    if isinstance(holder, Path):
        yield "the path", holder, float(holder.t), _next_action(holder)
    if not isinstance(holder, Batch):
        return
    for lane in range(lanes.live if isinstance(lanes, Lanes) else 0):
        if not lanes.away[lane]:
            lanes.unload(holder.paths[lanes.places[lane]], present(lanes), lane)
    for path in holder.paths:
        if path.index != IDLE:
            yield f"path {holder.numbers[path.index]}", path, float(path.t), _next_action(path)


def _next_action(path: Path) -> int:
    if not min(path.due, path.expiry) < (path.t_next if path.pending else np.inf):
        return int(path.channel) if 0 <= path.channel < path.channels.size else UNKNOWN
    if path.due < path.expiry:
        action = int(first_action(path))
        return EQUATIONS if path.actions.flags[action] & SILENT else action
    table, window = path.bounds.table, path.bounds.heap.items[0]
    if (
        table.kind[window] in (WindowKind.ODE_STEP, WindowKind.SDE_STEP)
        or table.moving[window]
        or table.noisy[window]
    ):
        return EQUATIONS
    if table.kind[window] == WindowKind.CONDITION:
        return int(path.cells.serves[path.cells.followers.row(table.cell[window])[0]])
    return int(next(iter(table.channels.row(window)), UNKNOWN))

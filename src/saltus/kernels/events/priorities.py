"""SBML's order for events that are due together (SBML Level 3 Version 2, section 4.12.3).

Each time that one must be chosen, every priority is computed afresh, and equal ones have equal chances.
A choice costs one pass over the event queue.
"""

import numpy as np

from saltus.kernels.core.cells import follow_plan
from saltus.kernels.core.rates import fail
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import RANKED, TIME
from saltus.numerics.containers.priority_queue import promote
from saltus.numerics.random.stream import uniform


def choose_by_priority(path: Path) -> None:
    """Move the winner to the head of the queue."""
    queue, actions = path.events.queue, path.actions
    path.x[TIME] = path.t
    winner, highest, equals = queue.first, -np.inf, 0
    for entry in range(queue.size):
        if queue.time[entry] <= path.t and actions.flags[path.events.action[entry]] & RANKED:
            action = path.events.action[entry]
            follow_plan(path, actions.plan, action)
            priority = path.x[actions.priority[action]]
            if priority != priority:
                fail(path, Fault.BAD_DELAY, action, priority)
            elif priority >= highest:
                equals = equals + 1 if priority == highest else 1
                highest = priority
                if equals == 1 or uniform(path.stream) * equals < 1:
                    winner = entry
    promote(queue, winner)

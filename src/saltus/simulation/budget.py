"""How much work a kernel may do before it returns, so that Ctrl-C and progress are prompt."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from saltus.kernels.state.codes import Status
from saltus.lowering.program import Program
from saltus.simulation.stall import Stall

INTERVAL = 0.05  # seconds
FIRST_WORK = 100_000  # divided by the number of channels, each of which a jump may have to visit
STEP_WORK = 100  # for each differential equation
MAX_GROWTH = 8


class Pace:
    def __init__(self, program: Program) -> None:
        cost = program.channels.size + STEP_WORK * program.equations.size + 1
        self.work = 1 if program.calls_out else max(FIRST_WORK // cost, 1)
        self.stall = Stall(program)

    def run(self, holder: Any, kernel: Callable[..., int], *arguments: Any) -> int:
        """Call a kernel that spends `holder.work`."""
        holder.work, start = self.work, time.perf_counter()
        with np.errstate(all="ignore"):  # for uncompiled kernels
            status = kernel(*arguments)
        if status == Status.PAUSED:
            self._adapt(time.perf_counter() - start)
        if status in (Status.PAUSED, Status.FULL, Status.CALLING):
            self.stall.watch(holder, *arguments[1:])
        return status

    def _adapt(self, seconds: float) -> None:
        self.work = int(self.work * min(INTERVAL / seconds, MAX_GROWTH)) + 1

"""Which of a model's jumps can be ordinary, and the slots that they change."""

from functools import cached_property

import numpy as np

from saltus.kernels.ssa.direct import lazy_coefficients
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family, WindowKind
from saltus.lowering.derived import per_program
from saltus.lowering.program import Program

MAX_CHANGE = 1000  # A count that starts below 2⁵² is then 10¹² jumps away from its limit.
MAX_OPERATIONS = 1000  # With more in one step, compiling takes longer than most runs would gain.
MAX_OUTPUT = 100  # numbers that a row of output reads and writes
PLAIN = tables.THINNED | tables.COMPOUND


class Ordinary:
    """Attributes:
    channels, arrivals: the actions that the generated code performs.
    obstacles: why it does not perform each of the other channels.
    compound: those of them that compute something first, or assign some of the slots `assigned`.
    written: the slots that all of them change or assign.
    derived: the eager cells that follow them, in the order in which they are computed.
    lazy: the coefficients that are computed for each draw.
    envelopes: the windows that thin the ordinary channels.
    conditions: the windows of conditions that vary with time, and that steps may change.
    watched: the derived cells that any other window, an event or a record follows. A step that changes
        one of them is not ordinary.
    """

    def __init__(self, program: Program) -> None:
        self.program, cells, windows = program, program.cells, program.windows
        self._idle = set(windows.idle_cells())
        self._conditions = set(windows.cell[(windows.kind == WindowKind.CONDITION) & (windows.formulaic > 0)])
        found = {channel: self._obstacle(channel) for channel in range(program.channels.size)}
        self.obstacles = {channel: reason for channel, reason in found.items() if reason}
        self.channels = [channel for channel, reason in found.items() if not reason]
        self.delayed, self.recorded = self.flagged(tables.DEFERS), self.flagged(tables.RECORDED)
        self.lazy = lazy_coefficients(cells, program.channels).tolist()
        self.envelopes = np.unique(program.actions.window[self.flagged(tables.THINNED)]).tolist()
        self.arrivals = [int(a) for a in program.actions.later[self.delayed] if self._is_ordinary_arrival(a)]
        self.actions = self.channels + self.arrivals
        targets = program.actions.targets
        self.compound = [a for a in self.actions if len(targets.row(a)) or len(program.actions.plan.row(a))]
        self.assigned = sorted({int(slot) for action in self.compound for slot in targets.row(action)})
        self.written = sorted({slot for action in self.actions for slot in self._writes(action)})
        derived: set[int] = set()
        front = set(self.written)
        while front := {c for slot in front for c in self._followers(slot) if self._is_derived(c)} - derived:
            derived |= front
        self.derived = sorted(derived, key=lambda cell: (cells.level[cell], cell))
        followers = {cell for slot in (*self.written, *self.derived) for cell in self._followers(slot)}
        self.conditions = cells.serves[sorted(followers & self._conditions)].tolist()
        self.watched = [cell for cell in self.derived if self._is_watched(cell)]

    def flagged(self, flag: int) -> list[int]:
        return [channel for channel in self.channels if self.program.actions.flags[channel] & flag]

    @cached_property
    def operations(self) -> set[str]:
        """Those that every step makes."""
        families = self.program.cells.family[[*self.lazy, *self.derived]]
        return {step.op for family in families[families >= 0] for step in self.program.families[family]}

    @cached_property
    def writes_output(self) -> bool:
        """Whether generated code can write a row, and it is short enough for that to pay."""
        cells = self.program.output_plan.items
        size = len(self.program.output_slots) + len(self.program.cells.inputs.pairs(cells)[1])
        return size <= MAX_OUTPUT and all(map(self._is_computable, cells))

    def _writes(self, action: int) -> list[int]:
        actions = self.program.actions
        return [*actions.changes.row(action).tolist(), *actions.targets.row(action).tolist()]

    def _followers(self, slot: int) -> list[int]:
        return [cell for cell in self.program.cells.followers.row(slot).tolist() if cell not in self._idle]

    def _is_derived(self, cell: int) -> bool:
        """Whether generated code can compute it, to the same bits."""
        family = self.program.cells.family[cell]
        if family == Family.SUM:
            return bool(self.program.cells.flags[cell] & tables.AFRESH)
        return family >= 0 and isinstance(self.program.families[family], tuple)

    def _is_watched(self, slot: int) -> bool:
        return not all(self._is_derived(cell) or cell in self._conditions for cell in self._followers(slot))

    def _obstacle(self, action: int) -> str:
        actions, writes = self.program.actions, self._writes(action)
        flags, amounts = actions.flags[action], actions.amounts[actions.changes.places(action)]
        if len(actions.observer.row(action)):
            return "has a formula recorded"
        if flags & ~(PLAIN | tables.DEFERS | tables.RECORDED) or (
            flags & tables.DEFERS and actions.flags[actions.later[action]] & tables.CARRIES
        ):
            return "keeps values until it arrives"
        if any(map(self._is_watched, writes)):
            return "changes what an equation, a lag or a rate's time-varying factor reads"
        if not all(map(self._is_computable, actions.plan.row(action))):
            return "reads an equation, a lag or an external function"
        if len(set(writes)) < len(writes) or np.abs(amounts).max(initial=0) > MAX_CHANGE:
            return f"changes a count twice, or by more than {MAX_CHANGE}"
        return ""

    def _is_computable(self, cell: int) -> bool:
        family = self.program.cells.family[cell]
        is_leaf = family >= 0 and not getattr(self.program.families[family], "function", None)
        return is_leaf or family == Family.SUM

    def _is_ordinary_arrival(self, action: int) -> bool:
        """It must draw nothing, and must change what a rate reads, so that the next jump is drawn again."""
        program = self.program
        is_read = (program.cells.flags[program.actions.changes.row(action)] & tables.READ).any()
        return bool(is_read) and not (len(program.actions.plan.row(action)) or self._obstacle(action))


ordinary = per_program(Ordinary)


@per_program
def obstacle(program: Program) -> str:
    """Why a model has no generated loop, or "" if it has one."""
    if not 0 < program.channels.size <= tables.SMALL:
        return f"the model does not have 1 to {tables.SMALL} channels"
    found = ordinary(program)
    if not found.channels:
        channel, reason = next(iter(found.obstacles.items()))
        return f"{program.describe(channel)} {reason}"
    cells = [*found.lazy, *found.derived, *program.actions.plan.pairs(np.array(found.actions))[1]]
    if len(program.cells.inputs.pairs(np.array(cells, int))[1]) + len(found.written) > MAX_OPERATIONS:
        return f"a jump reads and writes more than {MAX_OPERATIONS} numbers"
    return ""

"""The slots in which the points of a sweep differ, filled in for many points at once.

The blocks of constants that read a swept symbol are widened to a copy for each point, and then computed by
the code that serves one point. So the bits are those that `Constants.fill` gives.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from saltus.expr.graph import t
from saltus.jit.structs import Indices, Reals
from saltus.kernels.state.tables import TIME
from saltus.lowering.graph.constants import Block, Constants, block_values
from saltus.lowering.program import Program
from saltus.model.symbols import Symbol

SHARED = -1  # the column of a slot that is the same for every point


class Points(NamedTuple):
    """`values` has a column for each of `slots`, and a row for each point, or else for each path.

    Paths that carry on another run may have `stopped`, and may have `pasts` that their slots do not hold.
    """

    slots: Indices
    values: Reals
    stopped: Any = False
    pasts: Sequence[Any] = ()

    def extremes(self, initial: Reals) -> Reals:
        """Two starts between which those of all the points lie."""
        both = np.tile(initial, (2, 1))
        both[:, self.slots] = self.values.min(axis=0), self.values.max(axis=0)
        return both


class Swept:
    """What follows from some symbols. `initial` is the start of any one point.

    The symbols that are `pinned` do not follow their definitions.
    """

    def __init__(
        self, constants: Constants, symbols: Collection[Any], initial: Reals, pinned: Collection[Symbol] = ()
    ) -> None:
        self.initial = initial
        self.places = [(symbol, slots) for symbol in symbols for slots in _holders(constants, symbol)]
        differs = np.zeros(len(initial), bool)
        for _, slots in self.places:
            differs[slots] = True
        self.blocks: list[tuple[Block, bool]] = []
        self._wide: dict[int, Block] = {}  # The last are kept, since iterated filtering asks again and again.
        for block in (block for block in constants.blocks if block.symbol not in pinned):
            has_own_table = any(differs[table].any() for table in tables_of(block, initial))
            if has_own_table or differs[block.inputs].any():
                differs[block.slots] = True
                self.blocks.append((block, has_own_table))
        self.slots = np.flatnonzero(differs).astype(np.int32)
        self.column = np.where(differs, np.cumsum(differs) - 1, SHARED)
        self.numbers_per_point = len(self.slots) + max((b.inputs.size for b, _ in self.blocks), default=0)

    def points(self, values: Mapping[Any, Reals], count: int) -> Points:
        """`values` has a flat row for each point."""
        shared, width = len(self.initial), len(self.slots)
        x = np.zeros(shared + count * width)
        x[:shared], table = self.initial, x[shared:].reshape(count, width)
        for symbol, slots in self.places:
            table[:, self._columns(slots)] = values[symbol]
        with np.errstate(all="ignore"):
            for block, has_own_table in self.blocks:
                found = self._singly(block, table) if has_own_table else self._together(block, x, count)
                table[:, self._columns(block.slots)] = np.asarray(found).reshape(count, block.cells)
        return Points(self.slots, table)

    def _columns(self, slots: slice) -> slice:
        """Slots that are neighbours and all differ have neighbouring columns."""
        first = self.column.item(slots.start) if slots.stop > slots.start else 0
        return slice(first, first + slots.stop - slots.start)

    def _together(self, block: Block, x: Reals, count: int) -> Reals:
        if (wide := self._wide.get(block.first)) is None or wide.cells != count * block.cells:
            rows = len(self.initial) + len(self.slots) * np.arange(count)
            wide = self._wide[block.first] = self._widened(block, rows)
        found = block_values(wide, x)
        return found if block.symbol is None else checked(block.symbol, found)

    def _widened(self, block: Block, rows: np.ndarray) -> Block:
        column = self.column[block.inputs]
        inputs = np.where(column == SHARED, block.inputs, rows[:, None, None] + column)
        return block._replace(
            cells=len(rows) * block.cells,
            inputs=inputs.reshape(-1, block.inputs.shape[1]),
            lengths=None if block.lengths is None else np.tile(block.lengths, len(rows)),
        )

    def _singly(self, block: Block, table: Reals) -> list[Reals]:
        x, found = self.initial.copy(), []
        for row in table:
            x[self.slots] = row
            found.append(block_values(block, x))
        return found


def _holders(constants: Constants, symbol: Any) -> list[slice]:
    return [slice(TIME, TIME + 1)] if symbol is t else constants.holders(symbol)


def checked(symbol: Symbol, values: Reals) -> Reals:
    """Any number of a symbol's elements, as it stores them."""
    return Symbol(symbol.name, symbol.kind, values, {}).value


def tables_of(block: Block, x: Reals) -> list[slice]:
    """The slots of the tables that a block interpolates in. Its inputs name only the first of each."""
    steps = block.kind if isinstance(block.kind, tuple) and block.cells else ()
    firsts = (block.inputs[0, step.args[0]] for step in steps if step.op == "table")
    return [slice(first, first + 1 + 2 * int(x[first])) for first in firsts]


def tables_differ(program: Program, initial: Reals, slots: Indices) -> bool:
    """Whether some of these slots are in a table in which a path interpolates."""
    cells = program.cells
    for family, shape in enumerate(program.families):
        for step in shape if isinstance(shape, tuple) else ():
            if step.op == "table":
                firsts = cells.inputs.items[cells.inputs.start[:-1][cells.family == family] + step.args[0]]
                if any(((at <= slots) & (slots <= at + 2 * initial[at])).any() for at in np.unique(firsts)):
                    return True
    return False

"""Counts in a batch of cells, and the reactions that change them."""

from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from saltus.errors import ModelError, SimulationError
from saltus.total_bound.arguments import finite_array, is_integer, require
from saltus.total_bound.arrays import Library


class Network:
    """A channel is one reaction in one cell, numbered as in the flattened propensity.

    `counts` is the record. Callbacks see `state`, a copy in the caller's library, which they may keep.
    """

    def __init__(self, stoichiometry: Any, initial: Any, axis: int) -> None:
        self.library = Library(initial if is_array_api_obj(initial) else finite_array("initial", initial))
        self.counts = finite_array("initial", initial).astype(self.library.numpy_dtype)
        require("initial", self.counts, self.counts >= 0, "Give counts that are not negative.")
        shape = self.counts.shape
        if not shape or not self.counts.size:
            raise ModelError(f"initial has shape {shape}. Give (species, cell), with at least one of each.")
        if not is_integer(axis) or not -len(shape) <= axis < len(shape):
            raise ModelError(f"reaction_axis is {axis!r}. Give the number of the species axis in {shape}.")
        self.axis = axis % len(shape)

        matrix = finite_array("stoichiometry", stoichiometry)
        if matrix.ndim != 2 or len(matrix) != shape[axis] or not matrix.size:
            raise ModelError(
                f"stoichiometry has shape {matrix.shape}. Give (species, reaction), with a row for each of "
                f"the {shape[axis]} species in initial and at least one reaction."
            )
        require("stoichiometry", matrix, matrix % 1 == 0, "Give whole numbers.")
        self.changes = [
            [(int(row), float(column[row])) for row in column.nonzero()[0]] for column in matrix.T
        ]
        self.rate_shape = (*shape[: self.axis], len(self.changes), *shape[self.axis + 1 :])
        # From this count on, adding 1 may do nothing.
        self.count_limit = 2 / float(np.finfo(self.counts.dtype).eps)
        self._publish()

    def fire(self, channel: int, t: float) -> None:
        index: list[Any] = list(np.unravel_index(channel, self.rate_shape))
        for species, change in self.changes[index[self.axis]]:
            index[self.axis] = species
            count = self.counts.item(*index) + change
            if not 0 <= count < self.count_limit:
                remedy = (
                    "Make its rate zero while it lacks reactants."
                    if count < 0
                    else f"{self.counts.dtype} counts exactly only below {self.count_limit:.0f}: use a wider "
                    "dtype or smaller counts."
                )
                raise SimulationError(
                    f"At t={t}, {self.name(channel)} would take species {species} to {count}. {remedy}"
                )
            self.counts[tuple(index)] = count
        self._publish()

    def name(self, channel: int) -> str:
        cell = [str(position) for position in np.unravel_index(channel, self.rate_shape)]
        reaction = cell.pop(self.axis)
        return f"reaction {reaction} in cell {','.join(cell)}" if cell else f"reaction {reaction}"

    def _publish(self) -> None:
        self.state = self.library.array(self.counts)
        if isinstance(self.state, np.ndarray):
            self.state.setflags(write=False)

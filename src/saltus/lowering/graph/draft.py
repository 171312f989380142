"""Actions as rules produce them, before they are numbered and packed into the kernels' tables."""

from collections import defaultdict
from typing import Any

import numpy as np

from saltus.numerics.containers.lists import Lists, starts


class Draft:
    """Named relations, each a list of rows (action, value, ...) that grows a whole array at a time."""

    def __init__(self) -> None:
        self.size = 0
        self._chunks: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self.number: Any = slice(None)  # the final number of each action

    def actions(self, count: int, rule: int, elements: Any, flags: int = 0) -> Any:
        """New actions, which belong to these elements of a rule."""
        new = np.arange(self.size, self.size + count)
        self.size += count
        self.add("origin", new, rule, elements)
        self.add("flags", new, flags)
        return new

    def add(self, name: str, actions: Any, *values: Any) -> None:
        self._chunks[name].append((actions, *values))

    def rows(self, name: str, *dtypes: Any) -> Any:
        """A relation's columns, the actions first. Each can be taken once."""
        chunks = self._chunks.pop(name, [])
        columns = [np.empty(sum(len(chunk[0]) for chunk in chunks), dtype) for dtype in (np.int32, *dtypes)]
        first = 0
        for chunk in chunks:
            last = first + len(chunk[0])
            for column, values in zip(columns, chunk, strict=True):
                column[first:last] = values
            first = last
        if not isinstance(self.number, slice):
            columns[0] = self.number[columns[0]]
        return columns

    def by_action(self, name: str, *dtypes: Any) -> list[Any]:
        """A relation with at most one row an action, as arrays over all actions. Flags accumulate."""
        actions, *columns = self.rows(name, *dtypes)
        full = [np.zeros(self.size, dtype) for dtype in dtypes]
        for array, column in zip(full, columns, strict=True):
            np.add.at(array, actions, column)
        return full

    def lists(self, name: str, *dtypes: Any) -> list[Any]:
        """A relation as Lists of its first value, in the order given, and any other values beside it."""
        actions, items, *beside = self.rows(name, np.int32, *dtypes)
        order = np.argsort(actions, kind="stable")
        return [
            Lists(start=starts(actions, self.size), items=items[order]),
            *(column[order] for column in beside),
        ]

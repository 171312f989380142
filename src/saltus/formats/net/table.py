"""The reactions block of a .net file as arrays, read a column at a time."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from saltus.errors import ModelError
from saltus.formats.net.blocks import Block
from saltus.formats.places import quoted
from saltus.jit.structs import Longs
from saltus.model.network import NO_SPECIES

MAX_SIDE = 100  # the table is as wide as its longest side
INDEX = "[0-9]{1,18}+"  # fits in 64 bits
_COLUMNS = 4
_NOTHING, _ROW_END = 0, -1
_LABELS = re.compile(rf"(?:{INDEX} )*+")
_SIDES = re.compile(rf"(?:{INDEX}[ ,])*+")


class Table(NamedTuple):
    """`reactants` and `products` hold positions of species, in the file's order, padded with NO_SPECIES."""

    block: Block
    labels: Longs
    reactants: Longs
    products: Longs
    laws: Sequence[str]


def read_table(block: Block, species: Mapping[str, int]) -> Table:
    """Read the reactions. `species` gives each species' number in the file, by name and in order."""
    cells: list[str] = []
    for line in block.lines:
        cells += line.split(None, _COLUMNS - 1)
    if len(cells) != _COLUMNS * len(block.lines):
        row = next(row for row, line in enumerate(block.lines) if len(line.split()) < _COLUMNS)
        raise _error(block, row, "It needs a number, reactants, products and a rate law, as in '1 2,3 0 k'.")
    numbers, reactants, products, laws = (cells[column::_COLUMNS] for column in range(_COLUMNS))
    return Table(
        block,
        _labels(block, numbers),
        _side(block, reactants, species),
        _side(block, products, species),
        laws,
    )


def _labels(block: Block, column: list[str]) -> Longs:
    if rest := _LABELS.sub("", text := " ".join([*column, ""]), count=1):
        raise _error(block, len(column) - rest.count(" "), "It must start with its number.")
    labels = np.fromstring(text, np.int64, sep=" ")
    if (repeated := pd.Index(labels).duplicated()).any():
        raise _error(block, int(repeated.argmax()), "An earlier reaction has the same number.")
    return labels


def _side(block: Block, column: list[str], species: Mapping[str, int]) -> Longs:
    if not _SIDES.fullmatch(text := " ".join([*column, ""])):
        text = "".join(_numbered(block, row, cell, species) + " " for row, cell in enumerate(column))
    numbers = np.fromstring(text.replace(" ", f",{_ROW_END},"), np.int64, sep=",")
    lengths = np.diff(np.flatnonzero(numbers == _ROW_END), prepend=-1) - 1
    if (width := lengths.max(initial=0)) > MAX_SIDE:
        raise _error(block, int(lengths.argmax()), f"A side has {width} species; the limit is {MAX_SIDE}.")
    table = np.full((len(column), width), _NOTHING)
    table[np.arange(width) < lengths[:, None]] = numbers[numbers != _ROW_END]
    ranks = pd.Index([_NOTHING, *species.values()]).get_indexer(table.ravel()).reshape(table.shape)
    if len(strays := np.argwhere(ranks < 0)):
        row, place = strays[0]
        raise _error(block, row, f"No species has the number {table[row, place]}.")
    return np.where(ranks == 0, NO_SPECIES, ranks - 1)


def _numbered(block: Block, row: int, cell: str, species: Mapping[str, int]) -> str:
    """One side of a reaction, with any names of species replaced by their numbers."""
    numbers = []
    for name in cell.split(","):
        if not (re.fullmatch(INDEX, name) or name in species):
            raise _error(block, row, f"{quoted(name)} is not the number or name of a species.")
        numbers.append(str(species.get(name, name)))
    return ",".join(numbers)


def _error(block: Block, row: int, cause: str) -> ModelError:
    return block.error(row, f"Cannot read the reaction {quoted(block.lines[row])}. {cause}")

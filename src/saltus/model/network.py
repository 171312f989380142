"""A whole table of mass-action reactions as one array rule, so that no object is made per reaction."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from saltus.expr.functions import stack
from saltus.expr.graph import Expr, Reaction
from saltus.expr.transforms import ONE, total
from saltus.jit.structs import Longs
from saltus.model.rules import Jump, base

NO_SPECIES = -1


def network(
    species: Sequence[Expr],
    reactants: Longs,
    products: Longs,
    constants: Sequence[Any],
    constant_of: Longs,
    labels: Sequence[Any] | Longs,
) -> Jump:
    """One jump with a channel for each row, along the dimension "reaction".

    A row of `reactants` or `products` lists positions in `species`, once a copy, padded with NO_SPECIES.
    Row i has `k=constants[constant_of[i]]`.
    """
    template = xr.DataArray(constant_of, {"reaction": np.asarray(labels)})
    pool = stack([*species, ONE], "species")

    def side(table: Longs) -> Expr:
        return total([pool.isel(species=template.copy(data=column)) for column in np.transpose(table)])

    k = stack(constants, "constant").isel(constant=template)
    return Jump(Reaction(side(reactants), side(products)), k=k)


def is_network(jump: Jump) -> bool:
    return any(base(term.species).op == "stack" for term in (*jump.reactants, *jump.products))


def reaction(network: Jump, row: int) -> Jump:
    """One row of a table of reactions."""

    def item(column: Expr) -> Expr:
        (pick,) = column.detail.picks.values()
        return column.args[0].args[pick.index[row]]

    sides = ([item(term.species) for term in terms] for terms in (network.reactants, network.products))
    left, right = (total([species for species in side if species is not ONE]) for side in sides)
    with warnings.catch_warnings(action="ignore"):
        return Jump(left >> right, k=item(network.rate))

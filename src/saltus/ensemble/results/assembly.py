"""A Dataset from parts that are known to agree.

`xr.Dataset(...)` aligns its arguments, which would make a small `solve` take half as long again. No public
call leaves that out, so this uses xarray's private constructor, and pyproject.toml bounds its version.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex


def assembled(
    variables: dict[str, xr.Variable],
    coords: dict[str, Any],
    attrs: dict[str, Any],
    sizes: dict[Any, int] | None,
) -> xr.Dataset:
    """`xr.Dataset(variables, coords, attrs)`. Without `sizes`, xarray works them out."""
    indexes: dict[Any, Any] = {}
    labels: dict[Any, xr.Variable] = {}  # first, or h5netcdf takes quadratic time to write many variables
    for name, values in coords.items():
        if isinstance(values, xr.Variable):
            labels[name] = values
        else:
            indexes[name] = PandasIndex(_index(values, name), name, values.dtype, fastpath=True)
            labels |= indexes[name].create_variables()
    return xr.Dataset._construct_direct(labels | variables, set(coords), sizes, attrs=attrs, indexes=indexes)


def _index(values: np.ndarray, dim: str) -> pd.Index:
    return pd.Index(values, object if values.dtype.kind == "U" else None, copy=False, name=dim)

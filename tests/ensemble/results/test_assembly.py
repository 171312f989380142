import numpy as np
import pytest
import xarray as xr

from saltus.ensemble.results.assembly import assembled


@pytest.mark.parametrize("sizes", [None, {"time": 3, "age": 2}])
def test_it_gives_what_xarrays_public_constructor_does(sizes):
    variables = {"X": xr.Variable(("time", "age"), np.arange(6.0).reshape(3, 2)), "n": xr.Variable((), 4)}
    coords = {"time": np.arange(3.0), "age": np.array(["young", "old"]), "w": xr.Variable("age", [1, 2])}
    made, expected = (
        assembled(variables, coords, {"seed": 1}, sizes),
        xr.Dataset(variables, coords, {"seed": 1}),
    )
    xr.testing.assert_identical(made, expected)
    assert made.age.dtype == expected.age.dtype
    assert made.X.sel(time=1, age="old") == 3

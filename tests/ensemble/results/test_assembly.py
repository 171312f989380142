import numpy as np
import pytest
import xarray as xr

from saltus.ensemble.results.assembly import assembled

LABELS = {"time": np.arange(3.0), "age": np.array(["young", "old"])}


def arrays(first=0.0):
    return {"X": (("time", "age"), first + np.arange(6.0).reshape(3, 2)), "n": ((), np.array(4))}


@pytest.mark.parametrize("more", [{}, {"w": xr.Variable("age", [1, 2])}])
def test_it_gives_what_xarrays_constructor_does_with_the_coordinates_first(more):
    given = arrays()
    expected = xr.Dataset(given, LABELS | more)
    for made in (assembled(given, LABELS | more) for _ in range(2)):  # a layout that recurs is copied
        xr.testing.assert_identical(made, expected)
        assert (made.age.dtype, made.n.dtype) == (expected.age.dtype, expected.n.dtype)
        assert made.X.sel(time=1, age="old") == 3
        assert list(made.variables) == [*LABELS, *more, "X", "n"]
        assert np.shares_memory(made.X.values, given["X"][1])


def test_changing_one_result_changes_no_later_one():
    _, first = (assembled(arrays(), LABELS) for _ in range(2))
    first.attrs["units"] = first.time.attrs["units"] = first.X.attrs["units"] = "days"
    first.X.encoding["zlib"] = True
    first.X.isel(age=0).to_series().index.name = "day"
    second = assembled(arrays(10), LABELS)
    xr.testing.assert_identical(second, xr.Dataset(arrays(10), LABELS))
    assert first.X[0, 0] == 0 and not second.X.encoding and second.indexes["time"].name == "time"
    assert not (first.time.values.flags.writeable and np.shares_memory(first.time.values, second.time.values))


def test_other_labels_of_the_same_length_are_not_mistaken_for_the_last():
    for times in 2 * [[0.0, 1.0, 2.0], [0.0, 1.0, 3.0]]:
        assert assembled(arrays(), LABELS | {"time": np.array(times)}).time.values.tolist() == times

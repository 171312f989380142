"""Array expressions mean what the same lines mean in xarray."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support.channels import channel_rates

import saltus as sl

LABELS = {"x": ["a", "b", "c"], "y": [10, 20, 30]}


def labelled(values, *dims):
    return xr.DataArray(np.array(values, float), {dim: LABELS[dim] for dim in dims}, dims)


DATA = {
    "u": labelled([1, 2, 4], "x"),
    "v": labelled([3, 0, 5], "y"),
    "w": labelled([[1, 2, 3], [0, 5, 1], [7, 0, 2]], "y", "x"),
    "s": labelled([[0, 2, 0], [0, 0, 0], [3, 0, 1]], "x", "y"),
}


def operands(declare):
    symbols = {name: declare(**{name: DATA[name]}) for name in "uvw"}
    coupling = sl.parameters(s=sparse.csr_array(DATA["s"].values), dims=("x", "y"))
    return symbols | {"s": coupling * sl.constant(xr.ones_like(DATA["s"]))}


@st.composite
def recipes(draw, depth=3):
    """A function of the operands, which suits DataArrays and symbols alike."""
    if not depth:
        name = draw(st.sampled_from("uvws"))
        return lambda given: given[name]
    inner = draw(recipes(depth - 1))
    array = inner(DATA)
    verb = draw(
        st.sampled_from(["+", "*", "*", "@", "f", "sum", "mean", "sel", "isel", "roll", "shift", "swap"])
    )
    if verb in "+*@" or not array.dims:
        other = draw(recipes(draw(st.integers(0, depth - 1))))
        if any(
            not array.indexes[dim].equals(index)
            for dim, index in other(DATA).indexes.items()
            if dim in array.dims
        ):
            return inner
        if verb == "@" and set(array.dims) & set(other(DATA).dims):
            return lambda given: inner(given) @ other(given)
        return lambda given: inner(given) + other(given) if verb == "+" else inner(given) * other(given)
    dim, steps = draw(st.sampled_from(array.dims)), draw(st.integers(-2, 2))
    places = st.integers(0, array.sizes[dim] - 1)
    at = draw(places | st.lists(places, min_size=1, max_size=3, unique=True))
    labels, fill = array[dim].values[at].tolist(), draw(st.sampled_from([0, 7]))
    swap = {name: "xy".replace(name, "") for name in array.dims}
    step = {
        "f": lambda a: (a > 1) * a**2 + np.sqrt(a),
        "sum": lambda a: a.shift({dim: steps}).sum(dim) if fill else a.sum(dim),
        "mean": lambda a: a.mean(dim),
        "sel": lambda a: a.sel({dim: labels}),
        "isel": lambda a: a.isel({dim: at}),
        "roll": lambda a: a.roll({dim: steps}),
        "shift": lambda a: a.shift({dim: steps}, fill_value=fill),
        "swap": lambda a: a.rename(swap),
    }[verb]
    return lambda given: without_scalar_labels(step(inner(given)))


def without_scalar_labels(array):
    return array.reset_coords(drop=True) if isinstance(array, xr.DataArray) else array


def assert_same(found, expected):
    xr.testing.assert_allclose(xr.DataArray(found).transpose(*expected.dims), expected.astype(float))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(recipes())
def test_constant_arrays_match_xarray(recipe):
    ds = sl.solve(sl.Model(), (0, 1), t_eval=[0], save={"z": recipe(operands(sl.parameters))})
    assert_same(ds.z.isel(time=0, drop=True), recipe(DATA))


@settings(derandomize=True, deadline=None, max_examples=20)
@given(recipes())
def test_changing_arrays_match_xarray_in_outputs_and_rates(recipe):
    symbols = operands(sl.species)
    u, v, w = (symbols[name] for name in "uvw")
    z, expected = recipe(symbols), recipe(DATA)
    later = recipe(DATA | {"u": DATA["u"] + 1, "w": 2 * DATA["w"]})
    change = sl.Event(at=1, effect={u: u + 1, w: 2 * w})
    model = sl.Model(v, change, probe=sl.Jump({}, rate=z / (1 + float(later.sum() + expected.sum()))))
    ds, it = sl.solve(model, (0, 1), t_eval=[0, 1], save={"z": z}), sl.Integrator(model)
    for time, exact in enumerate((expected, later)):
        assert_same(ds.z.sel(time=time, drop=True), exact)
        it.advance(time)
        rates = np.zeros(z.shape)
        for (_, *at), rate in channel_rates(it).items():
            rates[*at] = rate * (1 + float(later.sum() + expected.sum()))
        np.testing.assert_allclose(rates, exact.transpose(*z.dims))


def read(expr):
    return sl.Integrator(sl.Model())[expr]


@pytest.mark.parametrize(
    "recipe",
    [
        lambda a: a.shift(x=1),
        lambda a: a.shift(x=1).mean("x"),
        lambda a: a.shift(x=-1, y=1).sum(),
        lambda a: a.sel(y=slice(10, 20)),
        lambda a: a.isel(x=slice(None, None, -1), y=-1),
        lambda a: a.sel(x=np.array([True, False, True])),
        lambda a: a.isel(x=xr.DataArray([0, 2], {"k": [5, 6]}), y=xr.DataArray([1, 0], {"k": [5, 6]})),
        lambda a: a.sel(x=xr.DataArray(["c", "c", "a"], dims="k")),
        lambda a: a.roll(x=1, roll_coords=False).sel(y=10, drop=True).dot(a).sum(...),
        lambda a: (a > 1).any("x"),
        lambda a: (a > 0).all("y"),
        lambda a: np.fmax(a.shift(x=1), 2),
        lambda a: np.clip(a, 2, None),
        lambda a: np.round(a / 3, 2),
        lambda a: np.isnan(a.shift(y=1)),
    ],
)
def test_particular_forms_match_xarray(recipe):
    assert_same(read(recipe(sl.constant(DATA["w"]))), without_scalar_labels(recipe(DATA["w"])))


def test_a_sum_skips_a_shifted_factor_that_does_not_exist():
    u = sl.species(u=DATA["u"])
    assert sl.Integrator(sl.Model(u))[(u.shift(x=1) * DATA["v"]).sum("y")].values.tolist() == [0, 8, 16]


def test_a_slice_of_positions_leaves_out_its_end():
    assert read(sl.constant([5, 6, 7], "x").sel(x=slice(0, 2))).values.tolist() == [5, 6]


def test_equal_selections_are_one_node():
    u = sl.species(u=DATA["u"])
    assert u.roll(x=1) is u.roll(x=1)
    assert u.sel(x="a") is u.sel(x="a") is not u.sel(x="b")
    assert u.shift(x=1) is not u.shift(x=1, fill_value=0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda u: u + u.isel(x=[2, 1, 1]), r"'x' has labels \['a', 'b', 'c'\].*\['c', 'b', 'b'\].*\.sel"),
        (lambda u: u * sl.constant([1, 2], "x"), "2 elements"),
        (lambda u: u.sel(x="d"), "no 'x' label 'd'"),
        (lambda u: u.isel(x=3), "Cannot select 3 along 'x'"),
        (lambda u: u.isel(x=u), "needs fixed numbers"),
        (lambda u: u.sum("X"), "Did you mean 'x'"),
        (lambda u: u.roll(x=0.5), "whole number"),
        (lambda u: u @ sl.constant(DATA["v"]), "share none"),
        (lambda u: (u * DATA["v"]).rename(x="y"), "'y'"),
        (lambda u: DATA["u"] * u, r"sl\.constant"),
        (lambda u: u * np.ones(3), "dims="),
    ],
)
def test_mistakes_name_the_remedy(mistake, message):
    with pytest.raises(sl.ModelError, match=message):
        mistake(sl.species(u=DATA["u"]))

"""Labels are followed, and masks and units are refused, wherever values enter."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, stats
from support import assert_distribution

import saltus as sl

AGES = ["young", "old"]
BACKWARDS = pd.Series({"old": 2, "young": 0})
FORMS = {
    "Series": BACKWARDS,
    "named": BACKWARDS.rename_axis("age"),
    "named otherwise": BACKWARDS.rename_axis("group"),
    "nullable": BACKWARDS.astype("Int64"),
    "categorical": BACKWARDS.set_axis(pd.CategoricalIndex(BACKWARDS.index)),
    "DataArray": xr.DataArray(BACKWARDS.rename_axis("age")),
    "no index": xr.DataArray(BACKWARDS.rename_axis("age")).drop_indexes("age"),
    "index reset": xr.DataArray(BACKWARDS.rename_axis("age")).reset_index("age"),
}
every_form = pytest.mark.parametrize("value", FORMS.values(), ids=list(FORMS))


def by_age(*values):
    return xr.DataArray(list(values), {"age": AGES})


def read(expr, *symbols):
    return sl.Integrator(sl.Model(*symbols))[expr]


@every_form
@pytest.mark.parametrize("declared", [by_age(1, 1), [1, 1]], ids=["labelled", "labelled by the model"])
def test_new_values_go_by_label(value, declared):
    S, k = sl.species(S=by_age(5, 5)), sl.parameters(k=declared, dims="age")
    model = sl.Model(sl.Jump(S >> 0, k=k))
    path = sl.Integrator(model.with_values(k=value), seed=1)
    assert path["k"].values.tolist() == [0, 2]
    path["k"] = value + 1
    assert path["k"].values.tolist() == [1, 3]
    path[k.isel(age=[1, 0])] = value
    path.advance(100)
    assert path["S"].values.tolist() == [5, 0]


@every_form
def test_declared_values_go_by_label_in_every_kind_of_rule(value):
    k, S = sl.parameters(k=value, dims="age"), sl.species(S=by_age(5, 5))
    dead, taken = sl.species(dead=0 * value, taken=by_age(5, 5), dims="age")
    x, y, z, w, late = sl.variables(**dict.fromkeys(["x", "y", "z", "w", "late"], by_age(0, 0)))
    model = sl.Model(
        sl.Jump(S >> dead, k=k, delay=k, bound=sl.Bound(5 * k)),
        sl.Jump({taken: 0}, rate=k),
        sl.ODE(x, k),
        sl.SDE(y, diffusion=k),
        sl.Event(at=1, effect={z: sl.constant(value, "age"), w: sl.random.uniform(k, k, like=S)}),
        sl.Event(k > 1, {late: sl.lag(x, k, history=k)}, delay=k / 2),
    )
    path = sl.Integrator(model, seed=1)
    path.advance(20)
    expected = {"S": [5, 0], "dead": [0, 5], "taken": [5, 0], "x": [0, 40], "z": [0, 2], "w": [0, 2]}
    for name, values in (expected | {"late": [0, 2]}).items():
        np.testing.assert_allclose(path[name].sel(age=AGES), values, err_msg=name)
    assert (path["y"].sel(age=AGES) != 0).values.tolist() == [False, True]


def test_operands_take_the_order_of_the_state_on_either_side():
    S, named = sl.species(S=by_age(10, 100)), FORMS["named"]
    for product in (S * named, named * S, sl.constant(named) * S, sl.where(named > 0, 2 * S, 0)):
        xr.testing.assert_equal(read(product, S), by_age(0, 200))
    assert read(S @ named, S) == 200
    assert read(S.sel(age=BACKWARDS > 0), S).age == "old"
    assert read(S.isel(age=FORMS["DataArray"] > 0), S).age == "old"


def test_a_data_frame_goes_by_both_its_labels():
    S = sl.species(S=by_age(1, 10))
    frame = pd.DataFrame({"old": [4.0, 2.0], "young": [3, 1]}, ["old", "young"])
    named = frame.rename_axis(index="age", columns="source")
    for table in (frame, named.T, named.stack(), named.T.stack(), frame.stack(), frame.convert_dtypes()):
        C = sl.constant(table, ("age", "source"))
        assert read(C @ S.rename(age="source"), S).sel(age=AGES).values.tolist() == [21, 43]
        P = sl.parameters(P=xr.DataArray(np.zeros((2, 2)), {"age": AGES, "source": AGES}))
        assert sl.Model(P).with_values(P=table).value(P).tolist() == [[1, 2], [3, 4]]


def test_a_multi_index_may_label_one_dimension():
    values = pd.Series([1, 2, 3], pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]))
    k = sl.parameters(k=values, dims="group")
    assert sl.Model(k).with_values(k=values[::-1]).value(k).tolist() == [1, 2, 3]
    with pytest.raises(sl.ModelError, match="3 entries for 4 combinations"):
        sl.constant(values, ("letter", "number"))


def test_row_numbers_are_labels_only_among_numbers():
    k, n = sl.parameters(k=by_age(0, 0), n=xr.DataArray([0, 0], {"size": [1, 0]}))
    bare = sl.parameters(bare=[0, 0], dims="site")
    model = sl.Model(k, n, bare).with_values(k=pd.Series([1, 2]), n=pd.Series([1, 2]))
    model = model.with_values(bare=pd.Series({1: 2, 0: 1}))
    assert [model.value(symbol).tolist() for symbol in (k, n, bare)] == [[1, 2], [2, 1], [1, 2]]


@pytest.mark.parametrize("labels", [["old", "Young"], ["old"], ["old", "old"], ["old", "young", "baby"]])
def test_other_labels_are_refused(labels):
    k, value = sl.parameters(k=by_age(1, 1)), pd.Series(1, pd.Index(labels, name="age"))
    for use in (lambda: sl.Model(k).with_values(k=value), lambda: k * value):
        with pytest.raises(sl.ModelError, match=r"labels \['young', 'old'\]"):
            use()


def test_an_unnamed_series_takes_the_one_dimension_with_its_labels():
    S = sl.species(S=by_age(5, 7))
    for product in (S * BACKWARDS, BACKWARDS * S, np.multiply(S, BACKWARDS)):
        assert read(product, S).values.tolist() == [0, 14]


def test_listed_elements_keep_their_labels():
    k, elements = sl.parameters(k=by_age(1, 1)), list(FORMS["DataArray"])
    for use in (lambda: sl.Model(k).with_values(k=elements), lambda: sl.constant(elements, "age")):
        with pytest.raises(sl.ModelError, match="list of labelled arrays"):
            use()
    assert read(sl.interp(k.sum() - 2, by_age(0, 1), elements), k) == 0
    alike = [elements[0], elements[0] + 1]
    assert sl.Model(k).with_values(k=alike).value(k).tolist() == [2, 3]


def test_coordinates_without_an_index_label_tables_and_sweeps():
    k, value = sl.parameters(k=by_age(1, 1)), FORMS["no index"]
    assert read(sl.interp(k.sum() - 2, by_age(0, 1), value), k) == 0
    cases = xr.concat([value, value + 1], pd.Index(["low", "high"], name="case")).drop_indexes("case")
    ds = sl.solve(sl.Model(k), (0, 1), t_eval=[1], sweep={"k": cases}, save={"seen": k})
    assert ds.seen.sel(k="high").values.tolist() == [[1, 3]]


def test_labels_are_never_guessed_or_dropped():
    S, k = sl.species(S=by_age(1, 1)), sl.parameters(k=[1, 2], dims="age")
    with pytest.raises(sl.ModelError, match="k has no labels along 'age'"):
        k * FORMS["named"] * S
    for other in (k, S * S.rename(age="source"), S.sum()):
        with pytest.raises(sl.ModelError, match=r"rename_axis.*sl\.constant"):
            other * BACKWARDS
    with pytest.raises(sl.ModelError, match="list of labelled arrays"):
        sl.constant([BACKWARDS, BACKWARDS[::-1]], ("source", "age"))


def test_reaction_strings_take_series():
    model = sl.parse("S -> 0, k=mu", S=by_age(5, 5), mu=FORMS["named"])
    assert sl.solve(model, (0, 50), seed=1).S[-1].values.tolist() == [5, 0]


def test_tables_and_choices_pair_by_label():
    xs, ys = pd.Series({"a": 1, "b": 2}), pd.Series({"b": 20, "a": 10})
    assert read(sl.interp(1.25, xs, ys)) == 12.5
    assert read(sl.interp(1.25, [1, 2], pd.Series({2: 20, 1: 10}))) == 12.5
    assert read(sl.interp(1.25, [1, 2], ys)) == 17.5
    with pytest.raises(sl.ModelError, match="goes with"):
        sl.interp(sl.t, xs, BACKWARDS)
    with pytest.raises(sl.ModelError, match="its keys or its row numbers"):
        sl.interp(sl.t, [0, 1], pd.Series({1: 20, 0: 10}))
    for values, p in ((xs, pd.Series({"b": 1, "a": 0})), ([1, 2], pd.Series({2: 1, 1: 0}))):
        assert read("x", sl.variables(x=sl.random.choice(values, p=p))) == 2


def test_correlations_go_by_label():
    labels, matrix = ["a", "b", "c"], [[1, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 1]]
    x = sl.variables(x=xr.DataArray(np.zeros(3), {"asset": labels}))
    table = pd.DataFrame(matrix, labels, labels).loc[["c", "a", "b"], ["b", "c", "a"]]
    for given in (table, xr.DataArray(table)):
        factor = sl.wiener(given, like=x, across="asset").sources.factor
        np.testing.assert_allclose(factor @ factor.T, matrix, atol=1e-12)


class Quantity(np.ndarray):
    """An array with a unit, as astropy and unyt make them."""

    units = "1/hour"


def entrances():
    k = sl.parameters(k=[1, 2], dims="age")
    model = sl.Model(k)
    return [
        lambda value: sl.parameters(k=value, dims="age"),
        lambda value: sl.constant(value, "age"),
        lambda value: model.with_values(k=value),
        lambda value: sl.Integrator(model).__setitem__("k", value),
        lambda value: k * value,
        lambda value: k.isel(age=value),
        lambda value: sl.interp(sl.t, value, [1, 2]),
        lambda value: sl.interp(sl.t, [1, 2], value),
        lambda value: sl.random.choice(value),
        lambda value: sl.wiener(value),
        lambda value: sl.Event(at=value),
        lambda value: sl.parse("0 -> A, k=c", c=value),
        lambda value: sl.solve(model, (0, 5), t_eval=value),
        lambda value: sl.solve(model, (0, 5), tstops=value),
    ]


def quantities(library):
    if library == "plain":
        return np.array([1.0, 2.0]).view(Quantity), np.array(1.0).view(Quantity)
    module = pytest.importorskip(library)
    hour = module.UnitRegistry().hour if library == "pint" else module.hour
    return np.array([1.0, 2.0]) / hour, 1.0 / hour


@pytest.mark.parametrize("library", ["plain", "pint", "astropy.units", "unyt"])
def test_units_are_refused(library):
    array, scalar = quantities(library)
    objects = np.array([None, 2.0])
    objects[0] = scalar
    wrapped = [xr.DataArray(array, dims="age")] if library == "pint" else []
    for enter in entrances():
        for value in (array, scalar, [scalar, 2], pd.Series(objects), *wrapped):
            with pytest.raises(sl.ModelError, match="has the unit"):
                enter(value)


def test_masked_elements_are_refused():
    for enter in entrances():
        for value in (np.ma.array([1, 2], mask=[False, True]), np.ma.masked, [1, np.ma.masked]):
            with pytest.raises(sl.ModelError, match="is masked in 1 of"):
                enter(value)


def test_what_only_looks_masked_or_measured_is_taken():
    noted = xr.DataArray([1, 2], dims="age", attrs={"units": "1/day"})
    for value in (np.ma.array([1, 2]), noted, pd.Series({"unit": 1, "mask": 2})):
        assert sl.parameters(k=value, dims="age").value.tolist() == [1, 2]


def test_an_array_without_labels_follows_the_state():
    S = sl.species(S=by_age(1, 10))
    A = sl.constant(sparse.eye_array(2), ("age", "source"))
    assert read((A * (FORMS["named"] * S)).sum("age"), S).values.tolist() == [0, 20]


def test_a_function_in_place_of_a_formula_is_explained():
    X = sl.species(X=1)
    with pytest.raises(sl.ModelError, match=r"<lambda>, not a formula\. Call it on symbols.*sl\.external"):
        sl.Jump(X >> 0, rate=lambda x, t: x)


def test_a_binomial_draw_of_a_sparse_matrix_is_sparse():
    count = 20_000
    A = sl.parameters(A=4 * sparse.eye_array(count), dims=("node", "source"))
    kept = sl.variables(kept=np.zeros(count), dims="node")
    thin = sl.Event(at=1, effect={A: sl.random.binomial(A, 0.5)})
    again = sl.Event(at=2, effect={kept: sl.random.binomial(A, 0.5).sum("source")})
    found = sl.solve(sl.Model(thin, again), (0, 2), t_eval=[2], seed=1).kept[0]
    assert_distribution(found.values, stats.binom(4, 0.25))


def test_what_is_saved_takes_one_order():
    model = sl.Model(*sl.species(S=by_age(5, 6), I=BACKWARDS, dims="age"))
    assert sl.solve(model, (0, 1)).I[0].values.tolist() == [0, 2]

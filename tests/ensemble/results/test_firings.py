import numpy as np
import pandas as pd
import pytest
import xarray as xr

import saltus as sl

X = sl.species(X=0)
BIRTHS = sl.Model(birth=sl.Jump(0 >> X, k=400), reset=sl.Event(at=0.5, effect={X: 0}))


def reloaded(ds, tmp_path):
    ds.to_netcdf(tmp_path / "result.nc")
    return xr.load_dataset(tmp_path / "result.nc")


def test_a_record_has_each_firing_with_values_before_and_after(tmp_path):
    options = {"paths": 12, "seed": 1, "record": {"birth": [X, X / 2], BIRTHS["reset"]: "X"}}
    ds = sl.solve(BIRTHS, (0, 1), workers=3, **options)
    table = sl.event_table(ds)
    assert list(table) == ["path", "time", "rule", "X_before", "X_after", "X / 2_before", "X / 2_after"]
    births, resets = table[table.rule == "birth"], table[table.rule == "reset"]
    assert births.groupby("path").size().tolist() == ds.n_jumps.values.tolist()
    assert (births.X_after == births.X_before + 1).all() and (
        births["X / 2_after"] == births.X_after / 2
    ).all()
    assert (resets.time == 0.5).all() and (resets.X_after == 0).all() and resets["X / 2_after"].isna().all()
    assert table.equals(table.sort_values(["path", "time"]))
    assert table.equals(sl.event_table(sl.solve(BIRTHS, (0, 1), workers=1, **options)))
    assert table.equals(sl.event_table(reloaded(ds, tmp_path)))


@pytest.mark.parametrize(
    ("labels", "stored"),
    [
        (["é", "b/c"], None),
        ([10, 20], None),
        ([0.5, 1.5], None),
        ([True, False], None),
        (pd.date_range("2020", periods=2), None),
        (pd.CategoricalIndex(["u", "v"]), None),
        (pd.interval_range(0, 2), ["(0, 1]", "(1, 2]"]),
        (pd.Index([1, "a"]), ["1", "a"]),
        (pd.MultiIndex.from_tuples([(1, "a"), (2, "b")]), ["(1, 'a')", "(2, 'b')"]),
    ],
)
def test_every_kind_of_label_reaches_netcdf(labels, stored, tmp_path):
    U = sl.species(U=xr.DataArray(pd.Series([1, 2], labels), dims="x"))
    ds = sl.solve(sl.Model(sl.Jump(U >> 0, k=1), sl.Event(at=99)), (0, 100), record=True, seed=1)
    first, second = stored or labels
    for result in (ds, reloaded(ds, tmp_path)):
        column = sl.event_table(result).x
        assert result.indexes["x"].tolist() == [first, second]
        assert column.value_counts().to_dict() == {first: 1, second: 2} and pd.isna(column.iloc[-1])


@pytest.mark.parametrize("counts", [[0, 0], []])
def test_an_empty_record(counts, tmp_path):
    U = sl.species(U=counts, dims="x")
    ds = sl.solve(sl.Model(die=sl.Jump(U >> 0, k=1)), (0, 1), record={"die": U})
    table = sl.event_table(reloaded(ds, tmp_path))
    assert table.empty and list(table) == ["path", "time", "rule", "x", "U_before", "U_after"]


def test_a_failed_path_keeps_its_record():
    model = sl.Model(sl.Jump(X >> 0, rate=1)).with_values(X=2)
    ds = sl.solve(model, (0, 100), paths=3, record=True, on_error="mark", seed=1)
    assert ds.failed.all() and sl.event_table(ds).path.tolist() == [0, 0, 1, 1, 2, 2]


def test_the_record_gives_way_to_the_user_s_names(tmp_path):
    ds = sl.solve(BIRTHS, (0, 1), save={"firing": X, "firing_time": X}, record="reset", seed=1)
    assert ds.firing_time.dims == ("time",)
    assert sl.event_table(reloaded(ds, tmp_path)).time.tolist() == [0.5]


def test_what_cannot_be_recorded_is_refused():
    with pytest.raises(sl.ModelError, match="record=True"):
        sl.event_table(sl.solve(BIRTHS, (0, 1)))
    with pytest.raises(sl.ModelError, match="Sum over"):
        sl.solve(BIRTHS, (0, 1), record={"birth": X * sl.constant(np.ones(2), "x")})

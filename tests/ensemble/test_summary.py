import tracemalloc

import numpy as np
import pytest
import xarray as xr

import saltus as sl
from saltus.ensemble import summary
from saltus.numerics.containers.quantile_sketch import MAX_ENTRIES

SIR = sl.parse("S + I -> 2 I, k=beta; I -> R, k=0.1", S=99, I=1, R=0, beta=3e-3)
LEVELS = (0, 0.05, 0.5, 0.977, 1)
EVERYTHING = ("mean", "var", "std", "min", "max", "count", *LEVELS)


def assert_summarises(found, paths):
    for name in ("S", "I", "t_end", "n_jumps"):
        for statistic in EVERYTHING:
            values = paths[name].astype(float)
            is_named = isinstance(statistic, str)
            expected = getattr(values, statistic)("path") if is_named else values.quantile(statistic, "path")
            label = statistic if is_named else repr(float(statistic))
            np.testing.assert_allclose(found[name].sel(statistic=label), expected, rtol=1e-12, atol=1e-12)
    for name in ("stopped", "failed"):
        np.testing.assert_array_equal(found[name], paths[name].sum("path"))


@pytest.mark.parametrize("options", [{}, {"sweep": {"beta": [1e-3, 5e-3], "I": [1, 2, 3]}}])
@pytest.mark.parametrize("block_size", [None, 500])
def test_a_summary_is_what_xarray_finds_from_the_paths(options, block_size, tmp_path):
    model = SIR.with_rules(sl.Event(SIR["I"] == 0, stop=True))
    options = options | {"paths": 200, "seed": 1, "t_eval": [0, 10, 40]}
    found = sl.solve(model, (0, 50), summary=EVERYTHING, block_size=block_size, **options)
    assert_summarises(found, sl.solve(model, (0, 50), **options))
    assert found.S.dims[-2:] == ("statistic", "time")
    assert (found.attrs["paths"], found.quantile_error) == (200, 0)
    found.to_netcdf(tmp_path / "summary.nc")


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Degrees of freedom")
@pytest.mark.parametrize("max_jumps", [3, 60])
def test_failed_paths_count_only_where_they_have_values(max_jumps):
    options = {"paths": 100, "seed": 1, "max_jumps": max_jumps, "on_error": "mark", "t_eval": [0, 5, 30, 99]}
    model = SIR.with_values(I=5)
    found = sl.solve(model, (0, 99), summary=EVERYTHING, block_size=3, **options)
    assert found.failed > 0
    assert_summarises(found, sl.solve(model, (0, 99), **options))


def test_a_summary_is_the_same_for_any_number_of_workers():
    options = {"paths": 3000, "seed": 1, "summary": EVERYTHING, "save": {"root": np.sqrt(SIR["S"])}}
    one = sl.solve(SIR, (0, 50), workers=1, **options)
    for workers in (2, 7):
        xr.testing.assert_identical(sl.solve(SIR, (0, 50), workers=workers, **options), one)


def test_memory_does_not_grow_with_the_paths():
    def peak(paths):
        tracemalloc.start()
        sl.solve(SIR, (0, 5), paths=paths, summary=("std", 0.5), block_size=500, workers=1, seed=1)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1000)
    assert peak(10_000) < 1.2 * peak(1000)


def test_quantiles_of_reals_keep_their_stated_bound_in_any_order():
    rng, statistics = np.random.default_rng(1), summary.Statistics(np.linspace(0, 1, 41))
    count = 10 * MAX_ENTRIES
    for values in (rng.standard_cauchy(count), rng.normal(-65, 1e-3, count), rng.lognormal(0, 30, count)):
        whole = statistics.sums(values.reshape(1, -1, 1).copy())
        parts = [statistics.sums(part.reshape(1, -1, 1)) for part in np.array_split(np.sort(values), 13)]
        sums = parts[0]
        for part in parts[:0:-1]:
            sums = summary.merged(sums, part)
        np.testing.assert_array_equal(statistics.values(sums), statistics.values(whole))
        error, levels = summary.quantile_error(sums), list(statistics.levels.values())
        low, high = (np.abs(np.quantile(values, levels, method=side)) for side in ("lower", "higher"))
        wrong_by = np.abs(statistics.values(sums).ravel() - np.quantile(values, levels))
        assert (wrong_by <= error * np.maximum(low, high)).all()
        octaves = len(np.unique(values.view(np.int64) >> summary.MANTISSA_BITS))
        assert 0 < error < 2 * octaves / MAX_ENTRIES
        assert len(sums["bits"]) <= MAX_ENTRIES


def test_a_failure_carries_the_summary_of_the_blocks_before_it():
    options = {"paths": 400, "seed": 1, "max_jumps": 14, "block_size": 2}
    first = int(sl.solve(SIR, (0, 5), on_error="mark", **options).failed.argmax("path"))
    with pytest.raises(sl.SimulationError, match=rf"paths=\[{first}\]") as caught:
        sl.solve(SIR, (0, 5), summary="count", workers=2, **options)
    assert caught.value.result.S[0, 0] == first // 2 * 2 > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"summary": "meen"}, "Did you mean 'mean'"),
        ({"summary": [95]}, "from 0 to 1"),
        ({"summary": True}, "from 0 to 1"),
        ({"summary": ()}, "at least one"),
        ({"summary": (0.5, 0.5)}, "once"),
        ({"summary": "mean", "paths": None}, "how many"),
        ({"summary": "mean", "record": True}, "cannot record"),
        ({"summary": "mean", "paths": 1, "t_eval": "jumps"}, "cannot go with"),
    ],
)
def test_bad_summaries_are_refused(options, message):
    with pytest.raises(sl.ModelError, match=message):
        sl.solve(SIR, (0, 1), **{"paths": 2} | options)


@pytest.mark.parametrize("block_size", [None, 1, 5000])
@pytest.mark.parametrize("start", [10**14, 2**52])
def test_large_counts_keep_the_digits_in_which_they_differ(start, block_size):
    model, options = sl.parse("0 -> X, k=1", X=start), {"paths": 500, "seed": 1, "t_eval": [0, 1]}
    born = sl.solve(model, (0, 1), **options).X - start
    found = sl.solve(model, (0, 1), summary=("mean", "var", "std"), block_size=block_size, **options).X
    np.testing.assert_allclose(found[1:], [born.var("path"), born.std("path")], rtol=1e-12)
    np.testing.assert_allclose(found[0] - start, born.mean("path"), atol=np.spacing(float(start)))


@pytest.mark.parametrize(
    ("values", "mean", "var"),
    [
        ([-1e15, np.nan, -1e15 - 1, -1e15 - 2], -1e15 - 1, 2 / 3),
        ([np.nan, np.nan, 1e-9, 3e-9], 2e-9, 1e-18),
        ([5, 7, -3, -9], 0, 41),
        ([np.inf, np.inf, 1, 2], np.inf, np.nan),
        ([np.nan] * 4, np.nan, np.nan),
    ],
)
def test_blocks_of_any_sign_size_or_emptiness_merge(values, mean, var):
    statistics = summary.Statistics(["mean", "var"])
    halves = map(statistics.sums, np.array(values, float).reshape(2, 1, 2, 1))
    np.testing.assert_allclose(statistics.values(summary.merged(*halves)).ravel(), [mean, var], rtol=1e-15)

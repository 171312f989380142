import numpy as np
import pytest
import xarray as xr
from scipy import stats
from support import assert_distribution

import saltus as sl

X, Y = sl.species(X=0, Y=0)
v = sl.variables(v=0.0)
t = sl.t


def times(event, *others, span=(0, 20), **values):
    model = sl.Model(*others, tested=event).with_values(**values)
    return sl.event_table(sl.solve(model, span, record="tested", seed=1)).time.tolist()


def set_at(*pairs, target=X):
    return [sl.Event(at=at, effect={target: value}) for at, value in pairs]


def final(*rules, **options):
    return sl.solve(sl.Model(*rules), (0, 10), seed=1, **options).isel(time=-1)


def digit(number, *condition, **options):
    """An event that appends a digit to v, which so spells the order of events."""
    return sl.Event(*condition, effect={v: 10 * v + number}, **options)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (sl.Event(at=[25, 20, 3, 0, -1, 3]), [0, 3, 3, 20]),
        (sl.Event(at=[]), []),
        (sl.Event(at=[3, 4], once=True), [3]),
        (sl.Event(every=5), [5, 10, 15, 20]),
        (sl.Event(every=7, delay=8), [15]),
        (sl.Event(t >= 5), [5]),
        (sl.Event(t > 5), [5]),
        (sl.Event(t == 5), [5]),
        (sl.Event(t == 0), [0]),
        (sl.Event(t >= 20), [20]),
        (sl.Event((t > 2) & (t < 2.000001)), [2]),
        (sl.Event(t % 7 < 1), [0, 7, 14]),
        (sl.Event(t % 7 < 1, at_start=False), [7, 14]),
        (sl.Event(t % 7 == 0), [0, 7, 14]),
        (sl.Event(t < 5), [0]),
        (sl.Event(t * t >= 9), [3]),
        (sl.Event(X == 0), [0]),
        (sl.Event(X == 0, at_start=False), []),
        (sl.Event(X == 0, delay=np.inf), []),
    ],
    ids=repr,
)
def test_events_fire_at_their_exact_times(event, expected):
    assert times(event) == expected


def test_periods_count_from_the_start_without_drift():
    assert times(sl.Event(every=0.1), span=(3, 103)) == [3 + k * 0.1 for k in range(1, 1001)]


def test_times_may_be_parameters_that_change():
    T = sl.parameters(T=4.0)
    assert times(sl.Event(at=[T, 2 * T, 1]), T=3.5) == [1, 3.5, 7]
    assert times(sl.Event(at=T, effect={T: 2 * T})) == [4, 8, 16]
    assert times(sl.Event(at=T, delay=1, persistent=False)) == [5]
    assert times(sl.Event(t % T < T / 2, at_start=False), T=7) == [7, 14]
    assert times(sl.Event(t >= T, {T: T + 6})) == [4, 10, 16]


def test_a_condition_fires_each_time_that_it_turns_true():
    changes = set_at((1, 5), (2, 6), (3, 0), (4, 5))
    assert times(sl.Event(X > 1), changes) == [1, 4]
    assert times(sl.Event(X > 1, once=True), changes) == [1]
    assert times(sl.Event((X > 1) & (t > 1.5)), changes) == [1.5, 4]
    assert times(sl.Event(X > 1, delay=5), changes) == [6, 9]
    assert times(sl.Event(X > 1, delay=5, once=True), changes) == [6]
    assert times(sl.Event(X > 1, delay=5, persistent=False), changes) == [9]
    assert times(sl.Event(X > 1, delay=5, persistent=False, once=True), changes) == [9]
    assert times(sl.Event(X > 1, delay=1.5, persistent=False, once=True), changes) == [2.5]


@pytest.mark.parametrize(("values_at", "expected"), [("run", (77, 15)), ("trigger", (2, 5))])
def test_a_delayed_effect_reads_the_state_when_asked(values_at, expected):
    event = digit(X, X > 0, delay=5, values_at=values_at)
    copy = sl.Event(X > 0, {Y: X + t}, delay=5, values_at=values_at)
    ds = final(set_at((1, 1), (2, 0), (3, 2), (4, 7)), event, copy)
    assert (ds.v, ds.Y) == expected


def test_ties_go_by_priority_and_then_model_order():
    assert (
        final(
            digit(1, at=2),
            digit(2, t >= 2),
            digit(3, every=2, once=True, priority=1),
            digit(4, at=1, delay=1),
        ).v
        == 3124
    )


def test_an_event_that_another_triggers_joins_the_same_instant():
    assert (
        final(
            digit(1, at=2), digit(2, at=2), digit(3, v == 1, priority=1), digit(4, v == 1, persistent=False)
        ).v
        == 132
    )


def test_the_order_at_one_instant():
    once = sl.species(once=1)
    jump = sl.Jump(once >> Y, k=5, delay=0)
    event = digit(1 + Y, once == 0, priority=1e300)
    callback = sl.Callback(lambda it: it.__setitem__("v", 10 * it["v"] + 3), when=once == 0)
    ds = sl.solve(sl.Model(event, jump), (0, 10), t_eval="jumps", callbacks=[callback], seed=1)
    assert ds.v.values.tolist() == [0, 23, 23]


def test_an_endless_cascade_is_an_error():
    with pytest.raises(sl.SimulationError, match=r"Event 'event_\d' is part of a cascade.*t=0 .*once=True"):
        final(sl.Event(X == 0, {X: 1}), sl.Event(X == 1, {X: 0}))


def test_each_element_of_a_condition_is_an_event():
    U = sl.species(U=xr.DataArray([0, 1, 2], {"x": list("abc")}))
    reset = sl.Event(U >= 3, {U: 0, X: X + 1}, delay=sl.constant([0, 0.25, 0.5], "x"))
    ds = sl.solve(sl.Model(sl.Event(every=1, effect={U: U + 1}), reset=reset), (0, 4.75), record="reset")
    assert sl.event_table(ds)[["time", "x"]].values.tolist() == [
        [1.5, "c"],
        [2.25, "b"],
        [3, "a"],
        [4.5, "c"],
    ]
    assert ds.X[-1] == 4


def test_a_stop_holds_the_state_of_its_instant():
    ds = sl.solve(
        sl.Model(sl.Event(at=3, stop=True), digit(1, every=1)), (0, 5), t_eval=range(6), save={"v": v, "t": t}
    )
    assert ds.v.values.tolist() == [0, 1, 11, 111, 111, 111]
    assert ds.t.values.tolist() == [0, 1, 2, 3, 3, 3]
    assert ds.stopped and ds.t_end == 3


def test_counts_can_be_saved_and_read_by_rules():
    birth, tick = sl.Jump(0 >> X, k=10, delay=100), sl.Event(every=3)
    ds = final(
        birth, tick, sl.Event(birth.count >= 7, {Y: 1}), save={"n": birth.count, "ticks": tick.count, "Y": Y}
    )
    assert (ds.n, ds.ticks, ds.Y) == (ds.n_jumps, 3, 1)
    assert final(birth, sl.Event(birth.count >= 7, stop=True)).n_jumps == 7


def test_thousands_of_products_can_be_under_way():
    model = sl.Model(sl.Jump(0 >> X, k=3000, delay=sl.random.uniform(0, 2)))
    ds = sl.solve(model, (0, 2), t_eval=[2], paths=200, seed=1)
    assert_distribution(ds.X, stats.poisson(3000))
    assert_distribution(ds.n_jumps - ds.X, stats.poisson(3000))


def test_delayed_reactants_leave_at_once():
    ds = sl.solve(
        sl.Model(sl.Jump(X >> Y, k=1000, delay=3)).with_values(X=5), (0, 4), t_eval=[1, 3, 4], seed=1
    )
    assert ds.X.values.tolist() == [0, 0, 0] and ds.Y.values.tolist() == [0, 0, 5]


def test_a_path_with_events_is_the_same_in_a_lane_and_alone():
    k = sl.parameters(k=5.0)
    model = sl.Model(
        sl.Jump(0 >> X, k=k),
        sl.Jump(X >> Y, k=1 / (1 + v)),
        sl.Event(every=1.5, effect={X: X + sl.random.poisson(3), v: v + 1}, delay=sl.random.exponential(2)),
        sl.Event(t > 4, {k: 0}),
        sl.Event(v > 3, stop=True),
    )
    together = sl.solve(model, (0, 10), paths=40, seed=1, workers=1, record="event_0")
    for path in (0, 17, 39):
        alone = sl.solve(model, (0, 10), paths=[path], seed=1, record="event_0")
        names = ["X", "Y", "v", "t_end", "n_jumps", "stopped"]
        xr.testing.assert_equal(together[names].sel(path=[path]), alone[names])
        assert sl.event_table(together.sel(path=path)).equals(sl.event_table(alone))


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (sl.Event(at=1, effect={X: X + 0.5}), r"Event 'bad' would set X to 0\.5 at t=1 .*np\.rint"),
        (sl.Event(at=1, effect={X: X - 1}), "would set X to -1"),
        (sl.Event(at=1, effect={v: v / v}), "would set v to NaN.*v=0"),
        (sl.Event(at=1, delay=X - 1), "delay of -1"),
        (sl.Event(at=1, effect={v: sl.random.normal(0, X - 1)}), "arguments"),
    ],
)
def test_a_bad_effect_names_the_event_and_the_value(event, message):
    with pytest.raises(sl.SimulationError, match=message):
        sl.solve(sl.Model(bad=event), (0, 2))


@pytest.mark.parametrize(
    ("equation", "captured"),
    [
        (lambda x: sl.ODE(x, -x), np.exp(-1)),
        (lambda x: sl.ODE(x, -x * x), 0.5),
        (lambda x: sl.SDE(x, drift=1, diffusion=0), 2),
    ],
    ids=["closed form", "stepped", "stochastic"],
)
def test_a_moving_variable_takes_a_captured_value_when_the_effect_runs(equation, captured):
    x, when = sl.variables(x=1.0, when=0.0)
    event = sl.Event(at=1, delay=1, values_at="trigger", effect={x: 10 * x, when: sl.t})
    result = sl.solve(sl.Model(equation(x), event), (0, 2))
    assert (result.x[-1], result.when[-1]) == pytest.approx((10 * captured, 1), 1e-7)

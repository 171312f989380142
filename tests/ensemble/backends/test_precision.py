import mpmath
import numpy as np
import pytest
from mpmath import mp, mpf

import saltus as sl

X = sl.species(X=0)
u = sl.variables(u=1.0)
FINE = {"rtol": 1e-30, "atol": 1e-30, "dtype": mpf}


@pytest.fixture(autouse=True)
def forty_digits():
    with mp.workdps(40):
        yield


def first_jump(rate, *rules, **options):
    model = sl.Model(sl.Jump(0 >> X, rate=rate), sl.Event(X > 0, stop=True), *rules)
    return sl.solve(model, (0, 50), t_eval=[0], seed=1, variable_rate="vr_direct", **options).t_end.item()


def threshold(**options):
    """At rate 1 the first jump's time is the threshold itself."""
    return first_jump(1 + 0 * sl.t, **options)


@pytest.mark.parametrize(
    ("rate", "rules", "integral"),
    [
        (1e8 * sl.t**4, [], lambda t: 10**8 * t**5 / 5),
        (1 + np.sin(sl.t) / 3, [], lambda t: t + (1 - mp.cos(t)) / 3),
        (u * (sl.constant(1) / 3), [sl.ODE(u, u)], lambda t: mp.expm1(t) / 3),
        (u, [sl.ODE(u, -(u**2) / 8)], lambda t: 8 * mp.log1p(t / 8)),
        (u, [sl.ODE(u, np.cos(sl.t))], lambda t: t + 1 - mp.cos(t)),
    ],
)
def test_the_first_jump_is_right_to_25_digits(rate, rules, integral):
    time = first_jump(rate, *rules, **FINE)
    assert isinstance(time, mpf)
    assert abs(integral(time) / threshold(**FINE) - 1) < 1e-25


def test_outputs_records_and_crossings_have_every_digit():
    model = sl.Model(sl.ODE(u, -(u**2)), half=sl.Event(u * u < 0.125, {X: 1}))
    ds = sl.solve(model, (0, 2), t_eval=[0.5, 2], record={"half": [u]}, **FINE)
    (firing,) = sl.event_table(ds).itertuples()
    errors = (
        *(ds.u.values - [mpf(2) / 3, mpf(1) / 3]),
        firing.time - (mp.sqrt(8) - 1),
        firing.u_before**2 - 0.125,
    )
    assert max(map(abs, errors)) < 1e-25


@pytest.mark.parametrize("method", ["direct", "factored", "nrm"])
def test_arbitrary_precision_follows_the_compiled_path(method):
    model = sl.parse("0 -> A, rate=3 + sin(t); A -> 0, k=0.5")
    fine, usual = (
        sl.solve(model, (0, 5), t_eval="jumps", seed=2, method=method, dtype=d) for d in (mpmath.mpf, float)
    )
    assert fine.A.values.tolist() == usual.A.values.tolist()
    np.testing.assert_allclose(fine.time.astype(float), usual.time, rtol=1e-12)


def test_float32_results_keep_jump_times_and_large_counts():
    time = first_jump(1e8 * sl.t**4, dtype=np.float32)
    assert time == pytest.approx((5 * threshold() / 1e8) ** 0.2, rel=1e-5)
    ds = sl.solve(sl.parse("A -> B, rate=1", A=2**24 + 101), (0, 1), seed=3, dtype=np.float32)
    assert (ds.A.dtype, ds.B.dtype) == (np.float64, np.float32)
    assert (ds.A + ds.B == 2**24 + 101).all()


@pytest.mark.parametrize("values", [(2**24 + 1, np.inf), (2**24 + 0.5, 1e300)])
def test_float32_neither_overflows_nor_rounds_a_count_beside_infinity(values):
    save = {"y": sl.where(sl.t < 0.5, *values)}
    ds = sl.solve(sl.Model(X), (0, 1), t_eval=[0, 1], save=save, dtype=np.float32)
    assert tuple(ds.y.values.tolist()) == values


def test_other_types_are_refused():
    with pytest.raises(sl.ModelError, match="dtype="):
        sl.solve(sl.Model(X), (0, 1), dtype=np.int32)

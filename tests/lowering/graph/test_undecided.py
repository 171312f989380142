"""A NaN that decides a condition is an error, and one that does not is none."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from support import every_method

import saltus as sl

N, X = sl.species(N=0, X=0)
x, y = sl.variables(x=1.0, y=0.0)
FALLING = {"closed": sl.ODE(x, -1), "stepped": sl.ODE(x, -1 - 0 * x * x)}  # both reach 0 at t=1
every_fall = pytest.mark.parametrize("fall", FALLING.values(), ids=FALLING)
ratio, root = X / N, np.sqrt(x)
turns_nan = sl.Event(at=1, effect={x: -1})


def fails(model, pattern, **options):
    with pytest.raises(sl.SimulationError, match=pattern) as caught:
        sl.solve(model, (0, 2), seed=1, **options)
    assert "Guard it" in str(caught.value)
    return caught.value.result


@pytest.mark.parametrize(
    "condition", [root > 2, root != 1, ~(root < 2), (root > 2) | (x > 5), (root > 2) & (x < 5), root - 1]
)
def test_an_event_condition_names_its_event_and_values(condition):
    model = sl.Model(turns_nan, alarm=sl.Event(condition, {y: 1}))
    result = fails(model, r"in the condition of Event 'alarm'.* is NaN at t=1 \(path 0\)")
    assert result.failed and result.t_end == 1


@every_fall
def test_a_moving_condition_fails_as_it_turns_nan(fall):
    model = sl.Model(fall, alarm=sl.Event(root > 2, {y: 1}))
    result = fails(
        model, r"^sqrt\(x\) > 2, in the condition of Event 'alarm', is NaN .* sqrt\(x\) is, with x=-"
    )
    assert result.t_end == pytest.approx(1, abs=1e-6)


def test_a_brief_nan_between_valid_times_is_found():
    test = np.sqrt(abs(sl.t - 1) - 1e-6) > 5
    fails(sl.Model(sl.Event(test, {y: 1})), "is NaN at t=0.999999 ")
    fails(sl.Model(sl.Jump(0 >> X, rate=sl.where(test, 2, 1))), "in the rate of")


def test_a_noisy_condition_fails_too():
    fails(sl.Model(sl.SDE(x, drift=-5, diffusion=0.1), sl.Event(root > 9, {y: 1})), "in the condition")


@every_method
@pytest.mark.parametrize("paths", [None, 16])
def test_a_rate(method, paths):
    model = sl.Model(grow=sl.Jump(0 >> X, rate=sl.where(ratio > 0.5, 2, 1)))
    pattern = r"^X / N > 0.5, in the rate of Jump 'grow', is NaN at t=0 .* X / N is, with X=0, N=0"
    fails(model, pattern, method=method, paths=paths)


@pytest.mark.parametrize(
    "rule",
    [
        sl.Event(at=1, effect={y: ratio > 1}),
        sl.Event(at=1, effect={N: sl.where(ratio > 1, 1, 2)}),
        sl.Event(at=1, delay=1.0 * (ratio > 1)),
        sl.Event(at=1, priority=ratio > 1),
        sl.Jump({y: sl.where(ratio, 1, 2)}, rate=50),
    ],
)
def test_an_effect_a_delay_or_a_priority(rule):
    fails(sl.Model(act=rule), "in (Event|Jump) 'act', is NaN")


@every_fall
@pytest.mark.parametrize("stepper", ["auto", "dopri5", "radau"])
def test_an_equation(fall, stepper):
    model = sl.Model(fall, sl.ODE(y, sl.where(root > 2, 1, 2) - y * y))
    fails(model, r"^sqrt\(x\) > 2, in an equation, is NaN at t=1[ .]", stepper=stepper)


@pytest.mark.parametrize(
    "equation",
    [
        sl.ODE(y, (root > 2) - y),
        sl.ODE(y, (root > 2) - y * y),
        sl.SDE(y, drift=1.0 * (root > 2), diffusion=1),
    ],
)
def test_an_equation_whose_test_an_event_spoils(equation):
    fails(sl.Model(turns_nan, equation), r"^sqrt\(x\) > 2, in an equation, is NaN at t=1 ")


@pytest.mark.parametrize("saved", [root > 2, sl.where(root < 2, 1, root), 3 + np.exp(root > 2)])
def test_an_output(saved):
    model, options = sl.Model(FALLING["closed"]), {"t_eval": [0, 0.5, 1.5, 2], "save": {"x": x, "z": saved}}
    result = fails(model, r"in the output 'z', is NaN at t=1.5 .* x=-0.5", **options)
    np.testing.assert_array_equal(result.x, [1, 0.5, np.nan, np.nan])
    assert sl.solve(model, (0, 2), paths=2, on_error="mark", **options).failed.all()


def test_a_record_and_a_read():
    model = sl.Model(N, grow=sl.Jump(0 >> X, rate=50))
    fails(model, "in the record of Jump 'grow'", record={"grow": [ratio > 1]})
    with pytest.raises(sl.ModelError, match="tests a NaN"):
        sl.Integrator(model)[ratio > 1]


def test_an_array_names_its_element():
    v = sl.variables(v=[4.0, -1.0], dims="site")
    fails(sl.Model(v), r"at \[site=1\].* v\[site=1\]=-1", save={"n": (np.sqrt(v) > 1).sum()})
    fails(sl.Model(sl.Event((np.sqrt(v) > 3).any(), {y: 1})), "in the condition")


def test_what_a_nan_does_not_decide_is_no_error():
    v = sl.variables(v=[4.0, -1.0], dims="site")
    links = sl.constant(sparse.csr_array([[1.0, 0.0], [1.0, 0.0]]), ("to", "site"))
    expected = {
        (N > 0) & (ratio > 1): 0,
        (ratio > 1) | (N == 0): 1,
        sl.where(N > 0, ratio > 1, 7): 7,
        (np.sqrt(v) > 1).any(): 1,
        (np.sqrt(v) > 3).all(): 0,
        (links * (np.sqrt(v) > 1)).sum(): 2,
        np.isnan(ratio): 1,
        np.isfinite(ratio) | np.isinf(ratio): 0,
        np.fmax(ratio, 3): 3,
        sl.where(N == 0, ratio, 1): np.nan,
    }
    saved = {f"z{at}": expr for at, expr in enumerate(expected)}
    ds, path = sl.solve(sl.Model(N, X, v), (0, 1), t_eval=[1], save=saved), sl.Integrator(sl.Model(N, X, v))
    for found in ([ds[name].item() for name in saved], [path[expr] for expr in expected]):
        np.testing.assert_array_equal(found, list(expected.values()))


def test_an_element_from_off_an_edge_is_saved_as_nan():
    v = sl.variables(v=[4.0, 1.0], dims="site")
    ds = sl.solve(sl.Model(v), (0, 1), t_eval=[1], save={"z": v.shift(site=1) > 1})
    np.testing.assert_array_equal(ds.z[0], [np.nan, 1])


@pytest.mark.parametrize("branch", [lambda r: r > 0.5, lambda r: np.floor(2 * r), lambda r: abs(r) > 0.5])
def test_a_switch_may_be_nan_while_its_branch_is_not_taken(branch):
    """The cosine is above 1/4, and below 1, for 2 arccos(1/4) of each period."""
    wave = np.cos(sl.t)
    model = sl.Model(sl.ODE(y, sl.where(wave > 0, branch(np.sqrt(0.999 * wave + 0.00025)), 0)))
    assert sl.solve(model, (0, 4 * np.pi)).y[-1] == pytest.approx(4 * np.arccos(0.25))


@pytest.mark.parametrize("level", [2, 2 + sl.t])
def test_a_condition_that_no_longer_matters_may_be_nan(level):
    alarm = sl.Event(root > level, {y: 1})
    assert sl.solve(sl.Model(turns_nan, alarm, sl.Event(x < 0, stop=True)), (0, 2)).t_end == 1
    assert sl.solve(sl.Model(turns_nan, alarm, sl.Event(x < 0, {x: 100})), (0, 2)).y[-1] == 1
    stop = sl.Callback(lambda path: path.stop(), when=x < 0)
    assert sl.solve(sl.Model(turns_nan, alarm), (0, 2), callbacks=stop).t_end == 1
    assert sl.solve(sl.Model(turns_nan, sl.Event(root < level, {y: 1}, once=True)), (0, 2)).y[-1] == 1


def test_a_variable_that_only_its_error_takes_below_zero_is_read_as_zero():
    test = root > 0.5
    model = sl.Model(
        sl.ODE(x, -root), sl.Event(~test, {N: N + 1}), sl.Event(every=0.25, effect={y: y + test})
    )
    ds = sl.solve(model, (0, 4.1), save={"N": N, "y": y, "test": test})
    assert (ds.N[-1], ds.test[-1]) == (1, 0) and ds.y[-1] in (3, 4)  # the fourth tick is at the crossing


def test_sbml_keeps_ieee_comparisons(tmp_path):
    pytest.importorskip("antimony")
    (file := tmp_path / "model.ant").write_text(
        "x = 1; x' = -1; r := sqrt(x); a := piecewise(1, r > 0, 2); b := r != 1; c := piecewise(1, r, 2)\n"
        "y = 0; y' = piecewise(1, r < 5, 0); n = 0; at (!(r >= 0)): n = n + 1"
    )
    model = sl.load(file)
    for each in (model, pickle.loads(pickle.dumps(model))):
        end = sl.solve(each, (0, 2), save=[*"abcyn"]).isel(time=-1)
        assert [end[name].item() for name in "abcyn"] == pytest.approx([2, 1, 1, 1, 1])


@pytest.mark.parametrize("test", [np.sqrt(sl.lag(x, 0.5)) > 2, np.floor(np.sqrt(x + 0.5)) > 2])
def test_an_equation_that_tests_the_past_or_another_switch(test):
    model = sl.Model(FALLING["closed"], sl.ODE(y, sl.where(test, 1, 2) - y * y))
    fails(model, "in an equation, is NaN at t=1.5")


def test_a_definition_names_its_condition():
    p = sl.parameters(p=3)
    z = sl.parameters(z=sl.where(np.log(p - 2) > 0, 5, 1))
    model = sl.Model(sl.Jump(0 >> X, rate=z))
    for use in (
        lambda: sl.solve(model.with_values(p=1), (0, 1)),
        lambda: sl.solve(model, (0, 1), sweep={"p": [3, 1]}),
        lambda: sl.Integrator(model).__setitem__("p", 1),
    ):
        with pytest.raises(sl.ModelError, match=r"log\(p - 2\) > 0, in the definition of z, is NaN.* p=1"):
            use()
    with pytest.raises(sl.ModelError, match=r"z cannot be nan, which its definition gives: sqrt\(-p\)"):
        sl.solve(model.with_values(z=np.sqrt(-p)), (0, 1))

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import saltus as sl
from saltus import t
from saltus.codegen import elimination, taylor
from saltus.kernels.ode.switching import Scheme, Supply

x, y = sl.variables(x=1.0, y=0.0)
rate = sl.parameters(rate=1e5)
RELAXING = sl.Model(sl.ODE(x, -rate * (x - np.cos(t))))
KICKED = RELAXING.with_rules(sl.Jump({x: x + 1}, rate=1 + x * x))


def advanced(model, time, **options):
    path = sl.Integrator(model, seed=1, **options)
    path.advance(time)
    return path, path._state.ode


@pytest.mark.parametrize(("kicks", "method"), [(0, Scheme.EIGHTH), (200, Scheme.FIFTH)])
def test_the_order_follows_how_often_steps_are_cut(kicks, method, monkeypatch):
    monkeypatch.setattr(taylor, "MAX_STEPS", 0)
    _, motion = advanced(sl.Model(sl.ODE(x, y), sl.ODE(y, -x), sl.Jump({y: -y}, rate=kicks)), 500)
    assert (motion.stepper.method, motion.stepper.supply) == (method, Supply.ABSENT)


def test_it_switches_both_ways_and_back():
    path, motion = advanced(RELAXING, 5)
    assert motion.stepper.method == Scheme.IMPLICIT
    path["rate"] = 1
    path.advance(60)
    assert motion.stepper.method != Scheme.IMPLICIT
    path["rate"] = 1e7
    path.advance(90)
    assert motion.stepper.method == Scheme.IMPLICIT
    assert motion.steps < 600


@pytest.mark.parametrize("speed", [30, 100, 1e3])
def test_mild_stiffness_is_noticed_though_accuracy_limits_the_step(speed):
    model = RELAXING.with_values(rate=speed)
    assert advanced(model, 300)[1].evaluations < 2 * advanced(model, 300, stepper="radau")[1].evaluations


def test_it_finds_the_stiffness_again_after_each_jump():
    assert advanced(KICKED, 10)[1].evaluations < advanced(KICKED, 10, stepper="dop853")[1].evaluations / 100


@pytest.mark.parametrize("stepper", ["auto", "radau"])
def test_a_path_does_not_depend_on_those_before_it_or_on_its_output(stepper):
    options = {"seed": 1, "stepper": stepper}
    together = sl.solve(KICKED, (0, 5), paths=4, workers=1, **options).isel(time=[-1])
    for path in range(4):
        alone = sl.solve(KICKED, (0, 5), paths=[path], t_eval=[5], **options)
        xr.testing.assert_equal(alone, together.sel(path=[path]))
    assert advanced(KICKED, 5, stepper=stepper)[0]["x"] == pytest.approx(together.x[0, 0].item(), 1e-14)


@pytest.mark.parametrize("time", [1e-4, 3], ids=["before it is stiff", "after"])
def test_copies_and_pickles_have_the_same_future(time):
    path, _ = advanced(KICKED, time)
    paths = path, path.copy(), pickle.loads(pickle.dumps(path))
    for each in paths:
        each.advance(8)
    assert len({(each["x"], each.n_jumps) for each in paths}) == 1


def test_it_stays_explicit_where_the_matrix_would_be_too_large(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_FILL", 0)
    model = sl.Model(sl.ODE(x, -1e3 * (x - np.cos(t)) - np.sin(t)))
    path, motion = advanced(model, 5)
    assert motion.stepper.supply == Supply.REFUSED
    assert path["x"] == pytest.approx(np.cos(5), abs=1e-7)
    with pytest.raises(sl.ModelError, match="so densely"):
        advanced(model, 5, stepper="radau")


def test_uncompiled_kernels_give_the_same_bits():
    script = (
        "import saltus as sl; x, y = sl.variables(x=1.0, y=0.0)\n"
        "rules = sl.ODE(x, -1e4 * (x - y * y)), sl.ODE(y, 1 - x), sl.Jump({x: x + 1}, rate=x)\n"
        "print(sl.solve(sl.Model(*rules), (0, 3), seed=1, progress=False).x.values.tobytes().hex())"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": flag})
        for flag in "01"
    }
    assert len(outputs) == 1

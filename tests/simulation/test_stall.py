"""The clock here gains a tenth of a second each time that a kernel returns, after a fixed amount of work."""

import itertools

import numpy as np
import pytest

import saltus as sl
from saltus.cli.commands import main
from saltus.simulation import budget, stall

A, B = sl.species(A=2, B=0)
IDLE = sl.Jump(0 >> B, rate=1)
EXPLOSION = sl.Model(idle=IDLE, boom=sl.Jump(2 * A >> 3 * A, k=1))
BUDGET = {"seed": 1, "max_jumps": 300_000, "on_error": "mark", "workers": 1}


@pytest.fixture(autouse=True)
def _steady_clock(monkeypatch):
    monkeypatch.setattr(stall, "monotonic", itertools.count(step=0.1).__next__)
    monkeypatch.setattr(stall.Stall, "last_said", -np.inf)
    monkeypatch.setattr(budget, "FIRST_WORK", 10_000)
    monkeypatch.setattr(budget.Pace, "_adapt", lambda self, seconds: None)


def assert_said(capsys, rule):
    (line,) = capsys.readouterr().err.splitlines()
    assert "has all but stopped" in line and rule in line


@pytest.mark.parametrize(
    "options", [{}, {"paths": 4}, {"method": "rssa_cr"}, {"method": "nrm"}, {"record": "idle"}], ids=str
)
def test_an_explosion_names_its_rule(capsys, options):
    sl.solve(EXPLOSION, (0, 100), **BUDGET, **options)
    assert_said(capsys, "Jump 'boom'")


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        (sl.Jump(0 >> A, rate=1e9, delay=50), "Jump"),
        (sl.Jump(A >> 2 * A, k=1), "Jump"),
        (sl.Jump(0 >> A, rate=1e9 * (2 + np.sin(sl.t))), "Jump"),
        (sl.Event(every=1e-9, effect={A: A + 1}), "Event"),
    ],
)
def test_other_runaways(capsys, rule, name):
    enough = sl.Event(at=3e-4, stop=True) if name == "Event" else sl.Event(at=99)
    sl.solve(sl.Model(enough, idle=IDLE, busy=rule), (0, 100), **BUDGET)
    assert_said(capsys, f"{name} 'busy'")


def test_an_endless_integrator(capsys):
    with pytest.raises(sl.SimulationError, match="max_jumps"):
        sl.Integrator(EXPLOSION, seed=1, max_jumps=300_000).advance(np.inf)
    assert_said(capsys, "Jump 'boom'")


@pytest.mark.parametrize("paths", [None, 4])
def test_a_steady_path_with_no_end_says_so(capsys, paths):
    model = sl.parse("0 -> A, k=5; A -> 0, k=1")
    sl.solve(model, (0, np.inf), t_eval=[1, 2], paths=paths, **BUDGET | {"max_jumps": 1_000_000})
    (line,) = capsys.readouterr().err.splitlines()
    assert "is still going" in line and "finite end" in line


def test_steps_with_no_end_are_left_in_peace(capsys):
    path = sl.Integrator(sl.Model(IDLE), seed=1, callbacks=sl.Callback(lambda _: None, every=1))
    while path.t < 200:
        path.step()
    assert not capsys.readouterr().err


def test_the_command_line(capsys, tmp_path):
    (file := tmp_path / "model.net").write_text(
        "begin species\n1 A() 2\nend species\nbegin reactions\n1 1,1 1,1,1 0.5\nend reactions\n"
    )
    with pytest.raises(SystemExit):
        main(["run", str(file), "--until", "100", "--seed", "1", "--max-jumps", "400000"])
    assert "has all but stopped" in capsys.readouterr().err


@pytest.mark.parametrize("paths", [None, 8])
def test_a_long_healthy_run_is_left_in_peace(capsys, paths):
    model = sl.Model(sl.Jump(0 >> A, rate=100), sl.Jump(A >> 0, k=1))
    ds = sl.solve(model, (0, 10_000), seed=1, paths=paths, workers=1)
    assert (ds.t_end == 10_000).all() and not capsys.readouterr().err

"""Mackey–Glass, kicked at the times of a Poisson process."""

import warnings

import jitcdde
import numpy as np

import saltus as sl
from benchmarks import ours, peers
from benchmarks.harness import POINTS, race_row, race_table
from saltus.simulation.tolerances import RTOL

ATOL = 1e-10  # for the peer, which needs one
DELAY, START, RATE, KICK, SPAN = 17.0, 1.2, 0.1, 0.1, 500
TIMES = np.linspace(0, SPAN, POINTS)


def slope(now, then):
    return 0.2 * then / (1 + then**10) - 0.1 * now


def model():
    y = sl.variables(y=START)
    return sl.Model(sl.ODE(y, slope(y, sl.lag(y, DELAY))), sl.Jump({y: y + KICK}, rate=RATE))


def jitcdde_paths():
    solver = jitcdde.jitcdde([slope(jitcdde.y(0), jitcdde.y(0, jitcdde.t - DELAY))], verbose=False)
    solver.compile_C(simplify=False)

    def path(seed):
        random, states = np.random.default_rng(seed), []
        solver.purge_past()
        solver.constant_past([START])
        solver.set_integration_parameters(atol=ATOL, rtol=RTOL)
        solver.adjust_diff()
        kick = random.exponential(1 / RATE)
        for time in TIMES:
            while kick < time:
                solver.integrate(kick)
                solver.jump(np.array([KICK]), kick)
                kick += random.exponential(1 / RATE)
            states.append(solver.integrate(time))
        return np.array(states)[..., None]

    path(0)  # the first one loads the compiled code
    return path


def run():
    warnings.filterwarnings("ignore", "The target time is smaller")  # jitcdde then interpolates
    race_table("Delay equations", "Both sides are compiled, and have saltus's default rtol.", "jitcdde")
    theirs = (peers.path_by_path(jitcdde_paths()),)
    timing = ours.ensemble(model(), SPAN, t_eval=TIMES)
    race_row("Mackey–Glass with 50 kicks", ours.setup_time(model, SPAN), timing, theirs, 5)

"""Taking one step of the stochastic equations.

A step is a window (see `bounds/windows.py`), over which each variable is a fixed function of time. Rates are
thinned and conditions are located along that function, as along an ODE's. A jump or event that changes
what the equations read cuts the step. Its time depends on no later noise, so by the strong Markov property
the next step may draw its own.
"""

import numpy as np

from saltus.jit.native import inline
from saltus.kernels.bounds.enclosure import reach
from saltus.kernels.core.path import UNDEFINED, Path
from saltus.kernels.core.rates import fail
from saltus.kernels.core.tables import START, TIME
from saltus.kernels.sde.control import MAX_GROWTH, choose_end
from saltus.kernels.sde.scheme import evaluate, fit
from saltus.kernels.sde.state import GEOMETRIC, REVERTING, Noise
from saltus.kernels.sde.wiener import draw_sources
from saltus.numerics.arithmetic import maths as m

MAX_DECAY = 2.0  # e-foldings in a step of a REVERTING variable, whose clock is exponential
CUT_STEPS = 8.0  # how much longer than the gaps between the jumps that cut them steps may stay
EDGE_ROUNDING = 1e-15


def step(path: Path, noise: Noise) -> None:
    """Step where every transition is exact, so that only the resolution of the sources limits the length."""
    longest = _prepare(path, noise)
    if noise.leaping:
        _begin(path, noise, np.inf, 1.0)
    else:
        end = reach(path, noise.table.window, path.t, min(noise.proposal, longest))
        noise.proposal = max(noise.proposal, MAX_GROWTH * (end - path.t))
        _begin(path, noise, end, end - path.t)


def step_generally(path: Path, noise: Noise) -> None:
    longest = _prepare(path, noise)
    end = np.inf if path.fault else choose_end(path, noise, longest)
    _begin(path, noise, end, end - path.t)
    if not path.fault:
        fit(path, noise, end)
    for i in range(noise.table.size):
        if not abs(noise.speed[i] + noise.bend[i] + noise.gain[i] + noise.tilt[i] + noise.curl[i]) < np.inf:
            _fail(path, noise, i)


@inline
def _prepare(path: Path, noise: Noise) -> float:
    """Find the state and its coefficients at the present time. Returns the longest step allowed."""
    x, table, longest = path.x, noise.table, noise.max_step
    _set_out(path, noise)
    evaluate(path, noise, path.t)
    for i in range(table.size):
        noise.drift[i], noise.diffusion[i] = x[table.drift[i]], x[table.diffusion[i]]
        if not abs(noise.y[i]) + abs(noise.drift[i]) + abs(noise.diffusion[i]) < np.inf:
            _fail(path, noise, i)
        _find_domain(path, noise, i)
        if table.form[i] == REVERTING and x[table.drift_slope[i]]:
            longest = min(longest, MAX_DECAY / abs(x[table.drift_slope[i]]))
    return longest


@inline
def _begin(path: Path, noise: Noise, end: float, length: float) -> None:
    path.noise_end, noise.length = end, length
    draw_sources(noise, path.stream)
    for i in range(noise.table.size):
        _start_terms(path, noise, i)


@inline
def _set_out(path: Path, noise: Noise) -> None:
    x, table, lasted = path.x, noise.table, path.t - noise.start
    first = not x[path.windows.table.cell[table.window]]  # which counts the steps
    x[TIME] = path.t
    for i in range(table.size):
        if x[table.since[i]] == path.t:  # it has just been assigned
            x[table.since[i]], x[table.stage[i]] = -np.inf, x[table.anchor[i]]
        else:
            x[table.stage[i]] = path.read_noise(path, path.noise, i)
    for i in range(table.size):  # only now, since a variable is read with those that it is tied to
        noise.y[i] = x[table.stage[i]]
        a, b = noise.drift[i], abs(noise.diffusion[i])
        noise.drift_energy[i] = 0.0 if first else noise.drift_energy[i] + a * a * lasted
        noise.peak[i] = max(0.0 if first else noise.peak[i], abs(noise.y[i]))
        noise.diffusion_peak[i] = 0.0 if first else max(noise.diffusion_peak[i], b)
    if first:
        for at in range(table.ties.start[table.size]):
            noise.ratio[at] = 0.0
        noise.proposal = min(path.t1 - x[START], 1.0)
    elif path.t < path.noise_end:  # a step that was cut was long enough
        noise.proposal = min(noise.proposal, max(noise.length, noise.proposal / MAX_GROWTH))
        if path.n_jumps != noise.jumps:
            noise.proposal = min(noise.proposal, max(CUT_STEPS * lasted, noise.length / MAX_GROWTH))
    noise.start = noise.seen = path.t
    noise.jumps = path.n_jumps


@inline
def _find_domain(path: Path, noise: Noise, i: int) -> None:
    """Edges move inwards by their rounding, and bind only a variable that is within them."""
    y, lower, upper = noise.y[i], path.x[noise.table.lower[i]], path.x[noise.table.upper[i]]
    noise.lower[i] = min(lower * (1 + m.copysign(EDGE_ROUNDING, lower)), y) if lower <= y else -np.inf
    noise.upper[i] = max(upper * (1 - m.copysign(EDGE_ROUNDING, upper)), y) if upper >= y else np.inf


@inline
def _start_terms(path: Path, noise: Noise, i: int) -> None:
    """The terms of an exact form, or else Euler's."""
    x, table, length = path.x, noise.table, noise.length
    a, b, span = noise.drift[i], noise.diffusion[i], length
    noise.bend[i] = noise.tilt[i] = noise.curl[i] = noise.variance[i] = 0.0
    noise.decay[i] = decay = -x[table.drift_slope[i]] * length
    if table.form[i] == GEOMETRIC:
        b = x[table.diffusion_slope[i]]
        a = x[table.drift_slope[i]] - b * b / 2
    elif table.form[i] == REVERTING and decay:
        span *= m.expm1(2 * decay) / (2 * decay)
    noise.speed[i], noise.gain[i] = a * length, b * m.sqrt(span)


@inline
def _fail(path: Path, noise: Noise, i: int) -> None:
    if not path.fault:
        path.slot = noise.table.anchor[i]
        fail(path, UNDEFINED, path.actions.opening, noise.y[i])

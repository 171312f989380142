"""The length of a stochastic step.

It is chosen before the step's noise is drawn, so it biases nothing. The coefficients are enclosed over
where time and the drift would take the variables, and again over where the noise could, so no pulse or
wall is missed. The drift may change by the share `change` of a step's motion, and the diffusion by the
root of that share of itself. Where a coefficient passes through zero, its size so far stands in.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.bounds.enclosure import enclose, reach
from saltus.kernels.core.path import Path
from saltus.kernels.core.tables import START
from saltus.kernels.sde.state import GENERAL, Noise
from saltus.kernels.sde.values import confined
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.arithmetic.maths import before

DEVIATIONS = 3.0  # how far the noise could take a variable
SAFETY, MAX_SHRINK, MAX_GROWTH = 0.85, 0.1, 2.0
FEWEST_FLOATS = 8  # that a step may span
FAINT, CANCELLED = 1e-10, 1e-6  # shares of a variable's peak, and of the bounds on its drift's motion
QUIET = 0.5  # the share of its peak below which a diffusion counts as passing through zero


@inline
def choose_end(path: Path, noise: Noise, longest: float) -> float:
    """Where the step ends. Proposes the next one's length too."""
    shortest = FEWEST_FLOATS * (abs(path.t) - before(abs(path.t)))
    length = min(noise.proposal, longest)
    while True:
        end = reach(path, noise.table.window, path.t, max(length, shortest))
        excess = 0.0
        if noise.table.enclosed:
            excess = max(_excess(path, noise, end, 0.0), _excess(path, noise, end, DEVIATIONS))
        factor = min(max(SAFETY / excess, MAX_SHRINK), MAX_GROWTH) if excess else MAX_GROWTH
        if excess <= 1 or length <= shortest:
            noise.proposal = max((end - path.t) * factor, length * min(factor, 1.0))
            return end
        length = min(length, end - path.t) * factor


@outline
def _excess(path: Path, noise: Noise, end: float, deviations: float) -> float:
    """About how many times too long a step is: for the drift's motion, or for so many deviations of noise."""
    table, low, high = noise.table, path.windows.low, path.windows.high
    length, change = end - path.t, noise.change
    root, elapsed = m.sqrt(length), end - path.x[START]
    for i in range(table.size):
        shift = 0.0 if deviations else noise.drift[i] * length
        spread = deviations * _usual_diffusion(noise, i) * root
        low[table.stage[i]] = confined(noise, i, noise.y[i] + min(shift, 0.0) - spread)
        high[table.stage[i]] = confined(noise, i, noise.y[i] + max(shift, 0.0) + spread)
    enclose(path, table.window, path.t, path.t if deviations else end)
    worst, rough = 0.0, DEVIATIONS * m.sqrt(change)
    for i in range(table.size):
        if table.form[i] != GENERAL:
            continue
        a, b, size = abs(noise.drift[i]), abs(noise.diffusion[i]), abs(noise.y[i])
        usual_a = max(a, m.sqrt(noise.drift_energy[i] / elapsed))
        usual_b = _usual_diffusion(noise, i)
        tolerance = noise.atol + noise.rtol * size
        of_drift = (high[table.drift[i]] - low[table.drift[i]]) * length
        of_diffusion = (high[table.diffusion[i]] - low[table.diffusion[i]]) * root
        is_faint = max(size, a * length) <= FAINT * noise.peak[i] + CANCELLED * of_drift
        if deviations:
            allowed = 2 * (
                change * deviations * usual_b * root + rough * (a if usual_b else usual_a) * length
            )
            of_drift /= allowed + tolerance
            of_diffusion /= 2 * rough * usual_b * root + tolerance
            of_diffusion *= of_diffusion
            if not usual_b:
                of_drift, of_diffusion = 0.0, m.maximum(of_drift * of_drift, of_diffusion)
        else:
            motion = a * length + b * root + min(change * size, usual_a * length)
            of_drift /= change * motion + tolerance
            of_diffusion /= (2 * change * b + rough * (usual_b - b)) * root + tolerance
        # A coefficient that jumps, or leaves its domain, would stall the path if there were no floor.
        # So would a variable that leaves zero at rest, that vanishes, or whose drift is only rounding.
        if is_faint or not of_drift < np.inf:
            of_drift, of_diffusion = 0.0, m.maximum(of_drift, of_diffusion)
        worst = max(worst, max(of_drift, m.minimum(length / noise.floor, _or_infinite(of_diffusion))))
    return worst


@inline
def _usual_diffusion(noise: Noise, i: int) -> float:
    return max(abs(noise.diffusion[i]), 0.0 if noise.table.autonomous[i] else QUIET * noise.diffusion_peak[i])


@inline
def _or_infinite(value: float) -> float:
    return value if value == value else np.inf

"""A derivative-free step of weak order 2, after Platen (Kloeden and Platen 1992, section 15.1).

Second derivatives come from one pair of probes in a random direction, and the derivatives of the diffusion
from one pair for each colour, so the number of evaluations does not grow with the number of sources. The
probes' direction also stands in for the Lévy areas. Near an edge of its domain, a variable is drawn from a
law that stays inside and has the right mean and variance (Andersen, J. Comput. Finance 11(3):1, 2008).
Those whose noise is a fixed multiple of its own are moved with it, which keeps their conservation laws.
"""

import math

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.core.cells import follow_plan
from saltus.kernels.core.path import Path
from saltus.kernels.core.tables import TIME
from saltus.kernels.sde.state import GENERAL, Noise
from saltus.kernels.sde.values import confined, position
from saltus.kernels.sde.wiener import ends
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.random.stream import uniform

NEAR = 4.0  # deviations from an edge
SKEWED = 1.5  # the variance over the squared mean, beyond which the edge gets an atom
PARALLEL = 1e-9  # the sine of an angle that is only rounding
ROOT_HALF = math.sqrt(0.5)


@outline
def evaluate(path: Path, noise: Noise, time: float) -> None:
    """The coefficients, at the values in the `stage` slots."""
    path.x[TIME] = time
    follow_plan(path, noise.table.plan, 0)


@inline
def fit(path: Path, noise: Noise, end: float) -> None:
    """Find the terms of each GENERAL variable. The sources are drawn, and the stages hold `y`."""
    x, table, length = path.x, noise.table, noise.length
    for source in range(table.sources):
        noise.signs[source] = m.copysign(1.0, uniform(path.stream) - 0.5)
    for i in range(table.size):
        noise.shock[i], noise.probe[i] = ends(noise, i, 0, 0)[1], 0.0
        for at in range(table.mixture.start[i], table.mixture.start[i + 1]):
            noise.probe[i] += table.weights[at] * noise.signs[table.mixture.items[at]]
    for colour in range(table.colours):
        _add_iterated_integrals(path, noise, colour)
    _add_trends(path, noise, end)
    for i in range(table.size):
        room, variance = _nearest_edge(noise, i)[2], noise.variance[i]
        noise.room[i] = room / m.sqrt(variance) if table.form[i] == GENERAL and variance > 0 else np.inf
        _find_ratios(noise, i)
    for i in range(table.size):
        noise.push[i] = _push_inside(noise, i) if _leads(noise, i) else np.nan
    _push(noise)
    for i in range(table.size):
        x[table.stage[i]] = position(noise, i, 1.0)
    evaluate(path, noise, end)
    for i in range(table.size):
        if table.form[i] == GENERAL:  # the trapezium rule, less its mean; but an end that was aimed at stays
            trapezium = 0.5 * length * (x[table.drift[i]] - noise.drift[i]) - noise.bend[i]
            if noise.push[i] == noise.push[i]:
                noise.push[i] = -trapezium
            noise.speed[i] += trapezium
    _push(noise)


@inline
def _within(noise: Noise, i: int, centre: float, shift: float) -> float:
    """A shift that stays in the domain both ways."""
    return m.copysign(min(abs(shift), min(centre - noise.lower[i], noise.upper[i] - centre)), shift)


@inline
def _add_iterated_integrals(path: Path, noise: Noise, colour: int) -> None:
    """Milstein's terms. What follows a variable's own noise is its `curl`, and the rest accrues evenly."""
    x, table, z, u = path.x, noise.table, noise.shock, noise.probe
    members, readers, root = table.members, table.readers, m.sqrt(noise.length)
    for side in (1.0, -1.0):
        for j in range(table.size):
            x[table.stage[j]] = noise.y[j]
        for at in range(members.start[colour], members.start[colour + 1]):
            j = members.items[at]
            x[table.stage[j]] += side * _within(noise, j, noise.y[j], noise.diffusion[j] * root)
        evaluate(path, noise, path.t)
        for i in range(table.size if side > 0 else 0):
            noise.above[i] = x[table.diffusion[i]]
    for at in range(members.start[colour], members.start[colour + 1]):
        j = members.items[at]
        shift = _within(noise, j, noise.y[j], noise.diffusion[j] * root)
        for entry in range(readers.start[j], readers.start[j + 1] if shift else 0):
            i, rho = readers.items[entry], table.correlations[entry]
            term = (noise.above[i] - x[table.diffusion[i]]) / (4 * shift) * noise.diffusion[j] * noise.length
            area = ROOT_HALF * (z[j] * u[i] - u[j] * z[i])
            noise.curl[i] += term * rho
            noise.speed[i] += term * ((z[j] - rho * z[i]) * z[i] + area - rho)


@inline
def _add_trends(path: Path, noise: Noise, end: float) -> None:
    """How the coefficients change on average over the step, and the variance of its end."""
    x, table, length = path.x, noise.table, noise.length
    root = m.sqrt(length)
    for side in (1.0, -1.0):
        for i in range(table.size):
            centre = confined(noise, i, noise.y[i] + noise.drift[i] * length)
            shift = _within(noise, i, centre, noise.diffusion[i] * root * noise.probe[i])
            x[table.stage[i]] = centre + side * shift
        evaluate(path, noise, end)
        for i in range(table.size):
            if table.form[i] == GENERAL:
                a, b, first = x[table.drift[i]] - noise.drift[i], x[table.diffusion[i]], noise.diffusion[i]
                noise.bend[i] += length * a / 4
                noise.tilt[i] += root * (b - first) / 4
                feedback = 2 * side * noise.probe[i] * first * a * root
                noise.variance[i] += length * (first * first + b * b + feedback) / 4


@inline
def _find_ratios(noise: Noise, i: int) -> None:
    """A ratio is fixed if the noise's terms are in proportion. Where there are none, the last one stays."""
    table = noise.table
    for at in range(table.ties.start[i], table.ties.start[i + 1]):
        j = table.ties.items[at]
        size = abs(noise.gain[j]) + abs(noise.tilt[j])
        if size:
            by_gain = abs(noise.gain[j]) >= abs(noise.tilt[j])
            ratio = noise.gain[i] / noise.gain[j] if by_gain else noise.tilt[i] / noise.tilt[j]
            rest = abs(noise.gain[i] - ratio * noise.gain[j]) + abs(noise.tilt[i] - ratio * noise.tilt[j])
            noise.ratio[at] = table.tie_signs[at] * ratio if rest <= PARALLEL * abs(ratio) * size else 0.0


@inline
def _leads(noise: Noise, i: int) -> bool:
    """Whether a variable could reach an edge, and is nearer to one than any that it moves with."""
    ties, leads = noise.table.ties, noise.room[i] < NEAR
    for at in range(ties.start[i], ties.start[i + 1]):
        j = ties.items[at]
        if noise.ratio[at] and (noise.room[j] < noise.room[i] or (noise.room[j] == noise.room[i] and j < i)):
            leads = False
    return leads


@outline
def _push(noise: Noise) -> None:
    """Move each end by its own push, or else with the first variable that it is tied to and that has one."""
    ties = noise.table.ties
    for i in range(noise.table.size):
        push = noise.push[i]
        for at in range(ties.start[i], ties.start[i + 1]):
            if push != push and noise.ratio[at]:
                push = noise.ratio[at] * noise.push[ties.items[at]]
        if push == push:
            noise.speed[i] += push


@inline
def _nearest_edge(noise: Noise, i: int) -> tuple[float, float, float]:
    """The edge nearest to a variable's mean end, the direction inwards, and the room between them."""
    mean = noise.y[i] + noise.drift[i] * noise.length + noise.bend[i]
    side = 1.0 if mean - noise.lower[i] <= noise.upper[i] - mean else -1.0
    edge = noise.lower[i] if side > 0 else noise.upper[i]
    return edge, side, side * (mean - edge)


@inline
def _push_inside(noise: Noise, i: int) -> float:
    """What takes a variable's end to one that is inside."""
    (edge, side, room), variance, z = _nearest_edge(noise, i), noise.variance[i], noise.shock[i]
    inward, distance = side * m.copysign(1.0, noise.gain[i] + noise.tilt[i]) * z, 0.0
    if room > 0:
        ratio = room * room / variance
        if ratio * SKEWED >= 1:
            square = 2 * ratio - 1 + m.sqrt(2 * ratio * (2 * ratio - 1))
            distance = room / (1 + square) * (m.sqrt(square) + inward) * (m.sqrt(square) + inward)
        else:
            inside, tail = 2 * ratio / (1 + ratio), 0.5 * m.erfc(inward * ROOT_HALF)
            distance = room / inside * m.log(inside / tail) if tail < inside else 0.0
    random = (noise.gain[i] + noise.tilt[i] + noise.curl[i] * z) * z
    return edge + side * distance - (noise.y[i] + noise.speed[i] + noise.bend[i] + random)

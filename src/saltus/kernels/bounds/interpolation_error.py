"""Bounds on what a polynomial through samples can miss, so that no pulse is too narrow to be seen.

A function that stays within M of a constant inside the Bernstein ellipse ρ of a stretch is matched by its
interpolant at n Chebyshev points to 4 M ρ^(1 - n) / (ρ - 1) (Trefethen, Approximation Theory and
Approximation Practice, theorem 8.2). M comes from ball arithmetic on the disc around the ellipse. Near a
switch or a singularity there is no such M, and the width of an interval enclosure serves instead. Either
costs one pass over the cells.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Reals
from saltus.kernels.core.cells import compute
from saltus.kernels.core.dense import is_barely_negative
from saltus.kernels.state.codes import Family
from saltus.kernels.state.ode import ODEState
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import TIME
from saltus.numerics.arithmetic import balls
from saltus.numerics.arithmetic import maths as m

NODES = 16
NEAR, FAR = 4.0, 12.0  # the ellipses that are tried
ON_DISC = 4.0  # how much further a smooth quantity moves over a disc than over the stretch inside it
LEBESGUE = 1.9  # an interpolant errs by at most this many widths of an enclosure


@inline
def span_of(length: float, ellipse: float) -> float:
    """The radius of the disc around a stretch's ellipse."""
    return length * (ellipse + 1 / ellipse) / 4


@inline
def gain_of(ellipse: float, nodes: int) -> float:
    return 4 * m.power(ellipse, 1.0 - nodes) / (ellipse - 1)


@inline
def missed(path: Path, slot: int, gain: float, enclosed: bool) -> float:
    """How far an interpolant may be from a slot, by its ball or, if it has one, by its enclosure."""
    bounds = path.bounds
    by_ball = gain * bounds.radius[slot]
    by_enclosure = LEBESGUE * (bounds.high[slot] - bounds.low[slot])
    return by_enclosure if enclosed and (by_enclosure < by_ball or by_ball != by_ball) else by_ball


@inline
def polynomial_ball(terms: Reals, row: int, degree: int, theta: balls.Ball) -> balls.Ball:
    ball = (0.0, 0.0)
    for at in range(row + degree, row - 1, -1):
        ball = balls.add(balls.multiply(ball, theta), (terms[at], 0.0))
    return ball


@inline
def moving_ball(ode: ODEState, variable: int, time: float, radius: float) -> balls.Ball:
    """The dense output over a disc of times."""
    theta = (time - ode.start) / ode.length, radius / ode.length
    ball = polynomial_ball(ode.dense, variable * ode.stride, ode.degree, theta)
    if 2 * ball[1] <= abs(ball[0]):
        return ball
    tight = _recentred(ode, variable, theta)
    is_noise = is_barely_negative(ode, variable, ball[0] - tight) and ball[0] + tight <= 0
    return (0.0, 0.0) if is_noise else (ball[0], tight)


@outline
def _recentred(ode: ODEState, variable: int, theta: balls.Ball) -> float:
    """The radius from the terms about the centre. Near zero, where roots branch, Horner's is too large."""
    radius, row = 0.0, variable * ode.stride
    for order in range(ode.degree, 0, -1):
        term, weight = 0.0, 1.0
        for power in range(order, ode.degree + 1):
            term += weight * ode.dense[row + power]
            weight *= theta[0] * ((power + 1) / (power + 1 - order))
        radius = (radius + abs(term)) * theta[1]
    return radius


@outline
def follow_balls(path: Path, window: int, time: float, span: float) -> None:
    """The balls of a window's cells over a disc of times. Their centres are left in `x`.

    An external function cannot be seen into. It counts as constant, here and in the next enclosure.
    """
    x, cells, bounds = path.x, path.cells, path.bounds
    radius, inputs, plan = bounds.radius, cells.inputs.items, bounds.table.plan
    x[TIME], radius[TIME] = time, span
    for step in range(plan.start[window], plan.start[window + 1]):
        cell = plan.items[step]
        family, first = cells.family[cell], cells.inputs.start[cell]
        if family == Family.DENSE:
            x[cell], radius[cell] = moving_ball(path.ode, cells.serves[cell], time, span)
        elif family <= Family.RECORD:
            path.dde.ball(path, cell)
        elif family == Family.SUM:
            x[cell], radius[cell] = compute(path, cell), 0.0
            for at in range(first, cells.inputs.start[cell + 1], 2):
                radius[cell] += abs(x[inputs[at]]) * radius[inputs[at + 1]]
        elif not path.bounds.ball(family, x, radius, inputs, first, cell):
            bounds.low[cell] = bounds.high[cell] = x[cell] = compute(path, cell)
        if bounds.spread[cell] < np.inf:
            sampled = ON_DISC * (bounds.spread[cell] + gain_of(NEAR, NODES) * radius[cell])
            radius[cell] = sampled if sampled < radius[cell] else radius[cell]

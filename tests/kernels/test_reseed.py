"""All the copies of one path inherit what it has drawn ahead, so any that they kept would spoil their law."""

import numpy as np
import pytest
from scipy import stats
from support import METHODS, assert_distribution, assert_frequencies, assert_mean, every_variable_rate

import saltus as sl
from saltus import t
from saltus.jit.block import copied
from saltus.jit.native import bind
from saltus.kernels.driver import advance, begin
from saltus.kernels.reseed import reseed
from saltus.kernels.state.codes import Status
from saltus.lowering.program import Request
from saltus.methods import TauLeap, Thinning
from saltus.simulation.plan import Plan
from saltus.simulation.tolerances import Stepping

COPIES, CELLS = 400, 40
X, Y = sl.species(X=0, Y=0)
u, v = sl.variables(u=1.0, v=0.0)
N, A = sl.species(N=np.zeros(CELLS), A=np.ones(CELLS), dims="cell")
BIRTHS = sl.Model(sl.Jump(0 >> X, k=5))


def copies(model, time, **options):
    """A path at this time, and copies of it with new seeds."""
    it = sl.Integrator(model, seed=1, **options)
    it.advance(time)
    return it, [it.copy(seed=seed) for seed in range(COPIES)]


def next_jumps(paths):
    """Step each to its next jump, and give the times."""
    for path in paths:
        count = path.n_jumps
        while path.n_jumps == count:
            assert path.step()
    return np.array([path.t for path in paths])


def values(paths, time, name):
    for path in paths:
        path.advance(time)
    return np.array([path[name] for path in paths])


@pytest.mark.parametrize("method", [*METHODS, "pooled", Thinning(rate_bound=2.0 * CELLS)], ids=str)
def test_every_exact_method_draws_its_waits_and_channels_again(method):
    birth = 0 >> N if method == "pooled" else A >> A + N
    it, paths = copies(sl.Model(sl.Jump(birth, k=1)), 20, method=method)
    position = (N * sl.constant(np.arange(CELLS), "cell")).sum()
    times, totals = it.t, it[position]
    for _ in range(3):
        former, times = times, next_jumps(paths)
        assert_distribution(times - former, stats.expon(scale=1 / CELLS))
        former, totals = totals, np.array([path[position] for path in paths])
        assert_frequencies(totals - former, np.full(CELLS, 1 / CELLS))


def test_the_rest_of_a_leap_is_drawn_again():
    it, paths = copies(BIRTHS, 5, method=TauLeap(tau=4))
    assert_distribution(values(paths, 8, "X") - it["X"], stats.poisson(15))


def test_offspring_are_drawn_again_given_the_intensity():
    model = sl.Model(sl.ODE(u, -2 * u), sl.Jump({u: u + 1.8}, rate=1 + u))
    it, paths = copies(model, 30, method="branching")
    before, waits = it[u], next_jumps(paths) - it.t
    assert_distribution(waits - before * np.expm1(-2 * waits) / 2, stats.expon())
    # The mean intensity relaxes to 10 at the rate 2 − 1.8.
    _, paths = copies(model, 30, method="branching")
    for path in paths:
        path.advance(32)
    counts = [path.n_jumps - it.n_jumps for path in paths]
    assert_mean(counts, 20 + (1 + before - 10) * -np.expm1(-0.4) / 0.2)


# Each has the rate 2 + u, and the integral of u.
VARYING = {
    "closed form": ([sl.ODE(u, -u)], lambda time: -np.exp(-time)),
    "ODE": ([sl.ODE(u, v), sl.ODE(v, -u)], np.sin),
    "DAE": ([sl.ODE(v, u), sl.Algebraic(u, u + v - 1)], lambda time: -np.exp(-time)),
    "DDE": ([sl.ODE(u, -sl.lag(u, 1) * (t < 1))], lambda time: -(np.maximum(1 - time, 0) ** 2) / 2),
}


@every_variable_rate
@pytest.mark.parametrize("kind", VARYING)
def test_candidates_and_thresholds_are_drawn_again(kind, variable_rate):
    equations, integral = VARYING[kind]
    it, paths = copies(sl.Model(equations, sl.Jump(0 >> X, rate=2 + u)), 0.5, variable_rate=variable_rate)
    times = next_jumps(paths)
    assert_distribution(2 * (times - it.t) + integral(times) - integral(it.t), stats.expon())


def test_a_threshold_is_drawn_again_once_thinning_has_handed_over():
    _, paths = copies(sl.Model(sl.Jump(0 >> X, rate=t**-0.5)), 1)
    assert_distribution(2 * (np.sqrt(next_jumps(paths)) - 1), stats.expon())


# Each has a function of the variable and the time whose increments are Brownian, on a clock.
NOISY = {
    "Brownian": ([sl.SDE(u, diffusion=1)], lambda x, time: x, lambda time: time),
    "bridged to a jump": (
        [sl.SDE(u, diffusion=u), sl.Jump({u: u}, rate=0.1)],
        lambda x, time: np.log(x) + time / 2,
        lambda time: time,
    ),
    "reverting": (
        [sl.SDE(u, drift=-u, diffusion=1)],
        lambda x, time: x * np.exp(time),
        lambda time: np.exp(2 * time) / 2,
    ),
    "general": (
        [sl.SDE(u, drift=u / 2, diffusion=np.sqrt(1 + u * u))],
        lambda x, time: np.arcsinh(x),
        lambda time: time,
    ),
    "watched": (
        [sl.SDE(u, diffusion=1), sl.Event(u > 1.1, {X: X + 1}, once=True)],
        lambda x, time: x,
        lambda time: time,
    ),
}


@pytest.mark.parametrize("kind", NOISY)
def test_noise_is_drawn_again_from_within_a_step(kind):
    rules, brownian, clock = NOISY[kind]
    it, paths = copies(sl.Model(rules), 0.3, t1=1)
    start, levels = it.t, brownian(it[u], it.t)
    assert [path[u] for path in paths] == [it[u]] * COPIES
    for end in (0.301, 0.5):
        former, levels = levels, brownian(values(paths, end, u), end)
        assert_distribution(levels - former, stats.norm(0, np.sqrt(clock(end) - clock(start))))
        start = end


@pytest.mark.parametrize("method", ["direct", "nrm", "factored", "local", "tau_leap"])
def test_waiting_delays_keep_their_times_and_values(method):
    Z = sl.species(Z=30)
    model = BIRTHS.with_rules(
        sl.Jump(Z >> Y, k=100, delay=sl.random.uniform(1, 3)),
        sl.Event(Z < 1, {v: sl.random.normal()}, delay=2, values_at="trigger"),
    )
    it, paths = copies(model, 0.9, method=method)
    assert it["Z"] == it["Y"] == it["v"] == 0
    for time in (1.5, 2, 2.5, 4):
        it.advance(time)
        assert (values(paths, time, "Y") == it["Y"]).all() and (values(paths, time, "v") == it["v"]).all()
    assert it["Y"] == 30 and it["v"] != 0 and len({path["X"] for path in paths}) > 5


def test_a_seed_that_the_path_has_had_replays_nothing():
    waits = []
    for number in range(COPIES):
        it = sl.Integrator(BIRTHS, seed=1, path=number)
        child = it.copy(seed=1)
        waits.append(next_jumps([it, child, child.copy(seed=1)]))
    first, second, third = np.transpose(waits) - 0.2
    for product in (first * second, second * third, first * third):
        assert_mean(product, 0)


@pytest.mark.parametrize("method", ["direct", "nrm"])
def test_a_path_of_plain_jumps_has_no_events_to_refresh(method):
    plan = Plan.make(BIRTHS, Request(), (0, 2), 1, method, "auto", (), None, Stepping())
    path, counts = plan.path(plan.no_output()), []
    path.until, path.work = 1, 10**6
    with np.errstate(all="ignore"):
        bind(begin)(path, 1, 0)
        assert bind(advance)(path) == Status.REACHED and not path.has_events
        path.t, path.until = 1, 1.2
        for number in range(COPIES):
            twin = copied(path)
            assert not bind(reseed)(twin, 2, number) and bind(advance)(twin) == Status.REACHED
            counts.append(twin.n_jumps - path.n_jumps)
    assert_distribution(counts, stats.poisson(1))

"""Every route commits a jump alike. Each one here runs a counting process whose law is known."""

import numpy as np
import pytest
from scipy import stats
from support import LEAPING, METHODS, assert_distribution, assert_fraction

import saltus as sl
from saltus.simulation.parts.integral import INTEGRATORS

END, MEAN, THIRD = 2, 6, 3
N = sl.species(N=0)
h, seen = sl.variables(h=3 / (1 - np.exp(-END)) * END, seen=np.inf)
RISING = (sl.Jump(0 >> N, rate=3 * sl.t),)  # Its count at time t has the mean 1.5 t².
FADING = sl.ODE(h, -h), sl.Jump(0 >> N, rate=h)

# Leaping gives way to single jumps here, since a leap would hold too few.
ROUTES = {
    **{name: (RISING, {"method": name}) for name in (*METHODS, *LEAPING)},
    **{name: (RISING, {"variable_rate": name}) for name in INTEGRATORS},
    "total_bound": (RISING, {"method": sl.methods.Thinning(3 * END)}),
    "branching": (FADING, {"method": "branching"}),
}
every_route = pytest.mark.parametrize("route", ROUTES)


def solve(route, *events, **more):
    rules, options = ROUTES[route]
    return sl.solve(sl.Model(*rules, *events), (0, END), t_eval=[END], paths=3000, seed=1, **options, **more)


@every_route
def test_jumps_are_counted_and_an_event_sees_them(route):
    ds = solve(route, sl.Event(N >= THIRD, {seen: N})).isel(time=0)
    assert_distribution(ds.N, stats.poisson(MEAN))
    assert (ds.n_jumps == ds.N).all()
    assert (ds.seen == np.where(ds.N >= THIRD, THIRD, np.inf)).all()


@every_route
def test_an_event_stops_the_path_at_the_jump_that_triggers_it(route):
    ds = solve(route, sl.Event(N >= THIRD, stop=True))
    assert ds.n_jumps.max() == THIRD
    assert_fraction(ds.t_end < END, stats.poisson(MEAN).sf(THIRD - 1))


@every_route
def test_a_path_fails_only_at_the_jump_after_its_budget(route):
    free, held = solve(route), solve(route, max_jumps=MEAN, on_error="mark")
    assert (held.n_jumps == np.minimum(free.n_jumps, MEAN)).all()
    assert (held.failed == (free.n_jumps > MEAN)).all()

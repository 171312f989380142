"""A rate whose terms cancel is zero, though its floats come out below that."""

import numpy as np
import pytest
from support import assert_mean
from support.channels import channel_rates

import saltus as sl
from saltus.simulation.methods import GENERAL_EXACT

A, B = sl.species(A=33, B=67)
p, q, N = sl.parameters(p=0.9, q=0.1, N=100)
s = sl.species(s=np.ones(9, int), dims="site")
FREE = 1 - A / N - B / N
ZEROS = [
    1 - p - q,
    2 * B * (1 - p - q) / N,
    3.3 - 0.1 * A,
    -0.1 * A + 3.3,
    0.3 / 3 - q,
    3.3 / A - q,
    FREE,
    FREE * A + (B - 67),
    np.sqrt(FREE),
    FREE**1.5,
    FREE / (FREE + 2),
    np.minimum(FREE, 1),
    sl.where(A > 0, FREE, 1),
    1 - (s * (1 / 9)).sum(),
    (s * FREE).sum(),
]


@pytest.mark.parametrize("rate", ZEROS, ids=repr)
def test_the_rate_is_zero_and_the_path_goes_on(rate):
    model = sl.Model(idle=sl.Jump(0 >> A, rate=rate))
    assert channel_rates(sl.Integrator(model, seed=1)) == {("idle",): 0}
    assert sl.solve(model, (0, 1), seed=1).n_jumps == 0


def test_a_small_positive_difference_is_kept():
    model = sl.Model(rare=sl.Jump(0 >> A, rate=1 - p - q)).with_values(q=0.1 - 1e-15)
    assert channel_rates(sl.Integrator(model, seed=1)) == {("rare",): 1 - 0.9 - (0.1 - 1e-15)}


@pytest.mark.parametrize("excess", [1e-8, 0.25, 1e300])
def test_a_negative_difference_still_fails_with_its_own_value(excess):
    model = sl.Model(sl.Jump(0 >> A, rate=1 - p - q)).with_values(q=0.1 + excess)
    with pytest.raises(sl.SimulationError) as raised:
        sl.solve(model, (0, 1))
    assert f"a rate of {1 - 0.9 - (0.1 + excess):.15g}" in str(raised.value)


def filling(forcing=1):
    """Each of 33 places fills at rate 0.1, times the forcing."""
    n = sl.species(n=[0, 0], dims="plot")
    return sl.Model(sl.Jump(0 >> n, rate=forcing * (3.3 - 0.1 * n)))


@pytest.mark.parametrize(
    ("forcing", "options"),
    [(1, {"method": method}) for method in GENERAL_EXACT]
    + [(1 + np.sin(np.pi * sl.t), {"variable_rate": way}) for way in ("auto", "vr_direct", "vr_frm")],
)
def test_every_method_fills_up_with_the_right_law(forcing, options):
    result = sl.solve(filling(forcing), (0, 300), t_eval=[10, 300], paths=60, seed=1, **options)
    assert_mean(result.n.sel(time=10), 33 * (1 - np.exp(-1)))
    assert (result.n.sel(time=300) == 33).all()


def test_a_step_from_a_full_state_adds_nothing():
    method = sl.methods.EulerMultinomial(dt=0.1)
    assert (sl.solve(filling().with_values(n=[33, 33]), (0, 1), method=method).n == 33).all()


@pytest.mark.parametrize(("births", "crowding", "most"), [(3.3, 0.1, 33), (0.9, 0.3, 3)])
def test_the_master_equation_stops_at_the_last_state(births, crowding, most):
    n = sl.species(n=0)
    law = sl.distribution(sl.Model(sl.Jump(0 >> n, rate=births - crowding * n)), (0, 500))
    assert law.probability.isel(time=-1).sel(n=most) == pytest.approx(1)

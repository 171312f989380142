import numpy as np
import pytest
import xarray as xr
from pytest import approx
from scipy import sparse
from scipy.integrate import solve_ivp
from support import NETWORKS, assert_mean, needs_shared

import saltus as sl
from saltus.lowering.lower import lower
from saltus.lowering.program import Request
from saltus.model.means import MEANS


def slopes(model):
    """The derivative of each variable at the start."""
    field = model.mean_field()
    start = sl.Integrator(field)
    equations = [rule for rule in field.rules.values() if isinstance(rule, sl.ODE)]
    return {
        rule.variable.name: np.asarray(start[rule.derivative + 0 * rule.variable]).tolist()
        for rule in equations
    }


def test_the_mean_field_of_an_epidemic_solves_its_rate_equations():
    model = sl.parse("S + I -> 2 I, k=beta; I -> R, k=0.1", S=999, I=1, beta=1e-4).with_values(beta=3e-4, I=2)
    result = sl.solve(model.mean_field(), (0, 60))
    exact = solve_ivp(
        lambda _, y: [-3e-4 * y[0] * y[1], (3e-4 * y[0] - 0.1) * y[1]], (0, 60), [999, 2], rtol=1e-10
    )
    assert [result.S[-1], result.I[-1]] == approx(exact.y[:, -1], rel=1e-6)
    assert list(result.data_vars)[:3] == ["S", "I", "R"] and result.n_jumps == 0


def test_combinations_become_powers():
    A, B = sl.species(A=4, B=3)
    model = sl.Model(
        sl.Jump(A + A >> B, k=1), sl.Jump(3 * B + A >> A, k=2), sl.Jump(0 >> B, rate=A * (A - 1))
    )
    assert slopes(model) == approx({"A": -16, "B": 8 - 3 * 36 + 12})


def test_assignments_become_their_mean_change_and_add_to_equations():
    P, v, level = sl.species(P=2), sl.variables(v=5.0), sl.parameters(level=1.0)
    burst = sl.random.poisson(sl.random.gamma(2, 3))
    jump = sl.Jump({P: P + burst * sl.random.geometric(0.5), v: 0, level: level - 1}, rate=P)
    model = sl.Model(sl.ODE(v, 1), burst=jump).with_outputs({"bursts": jump.count})
    assert slopes(model) == approx({"P": 24, "v": -9, "level": -2, "burst_count": 2})


@pytest.mark.parametrize(
    "draw", [sl.random.normal() ** 2, sl.random.normal(truncate=(0, 1)), sl.random.cauchy()]
)
def test_an_effect_of_unknown_mean_is_refused(draw):
    v = sl.variables(v=0.0)
    with pytest.raises(sl.ModelError, match="mean effect of 'kick'"):
        sl.Model(kick=sl.Jump({v: v + draw}, rate=1)).mean_field()


@pytest.mark.parametrize("name", sorted(MEANS.keys() - {"choice", "integers"}))
def test_each_draw_is_replaced_by_its_mean(name):
    arguments = {
        "binomial": (7, 0.3),
        "geometric": (0.3,),
        "negative_binomial": (7, 0.3),
        "hypergeometric": (5, 7, 4),
    }
    arguments = arguments.get(name, (0.5, 0.75, 2.0)[: MEANS[name].__code__.co_argcount])
    v = sl.variables(v=0.0)
    model = sl.Model(sl.Jump({v: v + getattr(sl.random, name)(*arguments)}, rate=1))
    assert_mean(getattr(np.random.default_rng(1), name)(*arguments, size=10**5), slopes(model)["v"])


def test_a_constant_delay_gives_a_delay_equation_and_a_random_one_is_refused():
    A, B = sl.species(A=10, B=0)
    result = sl.solve(sl.Model(sl.Jump(A >> B, k=1, delay=2)).mean_field(), (0, 3), t_eval=[1, 3])
    assert result.B.values == approx([0, 10 * (1 - 1 / np.e)])
    with pytest.raises(sl.ModelError, match="constant delay"):
        sl.Model(sl.Jump(A >> B, k=1, delay=sl.random.gamma(2))).mean_field()


def test_choices_and_integers_have_means():
    v = sl.variables(v=0.0)
    step = sl.random.choice([1, 5], p=[0.25, 0.75]) + sl.random.integers(10, 13)
    assert slopes(sl.Model(sl.Jump({v: v + step}, rate=1))) == approx({"v": 15})


def test_events_and_definitions_read_the_real_amounts():
    X = sl.species(X=0)
    doubled = sl.parameters(doubled=2 * X)
    model = sl.Model(sl.Jump(0 >> X, k=1), sl.Event(doubled > 3, {X: X - 1.25}, once=True))
    assert sl.solve(model.mean_field(), (0, 2)).X[-1] == approx(0.75)


def test_array_jumps_move_amounts_between_elements():
    U = sl.species(U=[1, 2, 4], dims="x")
    flows = sl.constant(sparse.csr_array([[0, 1, 0], [0, 0, 2], [0, 0, 0]]), dims=("x", "to"))
    cases = [
        (sl.Jump(U >> U.roll(x=1), k=1), [1, 2, -3]),
        (sl.Jump(U >> U.shift(x=1), k=1), [2, 2, -4]),
        (sl.Jump(U >> 0, k=U.shift(x=1)), [0, -2, -8]),
        (sl.Jump(U >> U.rename(x="to"), k=flows), [-1, -3, 4]),
        (sl.Jump(U + U.isel(x=1) >> 0, k=1), [-2, -14, -8]),
        (sl.Jump(U.isel(x=0) >> U.isel(x=2), k=3), [-3, 0, 3]),
        (sl.Jump({U: U + flows.rename(x="from", to="x")}, rate=U.rename(x="from")), [0, 1, 4]),
        (sl.Jump(0 >> U, k=sl.constant(xr.DataArray([1, 2], dims="y"))), [3, 3, 3]),
    ]
    for jump, exact in cases:
        assert slopes(sl.Model(jump))["U"] == approx(exact), jump


def test_a_scalar_gains_from_every_channel():
    U, total = sl.species(U=[1, 2, 4], dims="x"), sl.species(total=0)
    assert slopes(sl.Model(sl.Jump(U >> total, k=1), sl.Jump(U >> U.shift(x=1) + total, k=1)))["total"] == 13


def test_many_reactions_share_a_few_formulas():
    X = sl.species(**{f"X{i}": i for i in range(60)})
    jumps = [sl.Jump(X[i] >> X[i * i % 60], rate=X[i] / (3 + X[i])) for i in range(60)]
    exact = np.zeros(60)
    for i in range(60):
        exact[i] -= i / (3 + i)
        exact[i * i % 60] += i / (3 + i)
    found = slopes(sl.Model(jumps))
    assert [found[x.name] for x in X] == approx(exact)
    assert len(lower(sl.Model(jumps).mean_field(), Request()).families) < 5


def test_a_net_file_keeps_its_own_laws(tmp_path):
    (tmp_path / "model.net").write_text(
        "begin species\n1 A() 4\n2 B() 0\n3 $F() 3\n4 C() 0\nend species\n"
        "begin reactions\n1 1,1 2 0.5\n2 3,3 3,3,2 1\n3 1,1 1,1,4 Sat 7 3\nend reactions\n"
    )
    assert slopes(sl.load(tmp_path / "model.net")) == approx({"A()": -16, "B()": 8 + 9, "C()": 16})


@needs_shared
def test_a_large_network_has_one_mean_field_from_either_file():
    fields = [sl.load(NETWORKS / f"egfr_net.{suffix}").mean_field() for suffix in ("xml", "net")]
    ends = [sl.solve(field, (0, 1), save=["Dimers"]).Dimers[-1].item() for field in fields]
    assert ends[0] == approx(ends[1], rel=1e-6) and ends[0] > 10**4
    assert len(lower(fields[1], Request()).families) < 5


def test_a_replaced_jump_says_how_to_follow_its_count():
    model = sl.Model(arrive=sl.Jump(0 >> sl.species(X=0), k=3))
    with pytest.raises(sl.ModelError, match=r"in place of the jump 'arrive'.*with_outputs"):
        model.mean_field()["arrive"]
    counted = model.with_outputs({"total": model["arrive"].count}).mean_field()
    assert sl.solve(counted, (0, 2), save="total").total[-1] == pytest.approx(6)

import numpy as np
import pytest
import xarray as xr

import saltus as sl
from saltus.codegen import source


def regulated():
    A, B = sl.species(A=20, B=5)
    table = sl.interp(B, [0, 10, 40], [1, 3, 2]) + sl.interp(sl.t, [0, 1], [1, 2], kind="previous")
    return sl.Model(
        sl.Jump(0 >> A, rate=10 * table * (2 + np.sin(sl.t))),
        sl.Jump(0 >> B, rate=sl.where(A > B, 30 * A**1.5 / (50 + A**1.5), np.exp(-B))),
        sl.Jump(A + B >> 0, k=0.1),
    )


def constrained():
    x, y, z = sl.variables(x=1.0, y=0.5, z=0.5)
    return sl.Model(
        sl.ODE(x, -1e3 * (x - y**2) + np.cos(sl.t)),
        sl.ODE(y, x / (1 + x * y) - np.sqrt(z)),
        sl.Algebraic(z, z + np.log1p(z) - y),
        sl.Jump({y: y + 1}, rate=1 + x / (1 + x)),
    )


@pytest.mark.parametrize(
    ("build", "options"), [(regulated, {"method": "factored"}), (constrained, {})], ids=["jumps", "equations"]
)
def test_interpreted_leaves_give_the_same_paths(build, options, monkeypatch):
    expected = sl.solve(build(), (0, 3), paths=3, seed=1, **options)
    assert expected.n_jumps.sum() > 5
    monkeypatch.setattr(source, "MAX_OPERATIONS", dict.fromkeys(source.MAX_OPERATIONS, 0))
    xr.testing.assert_identical(sl.solve(build(), (0, 3), paths=3, seed=1, **options), expected)


def test_the_code_does_not_grow_with_the_number_of_formulas(monkeypatch):
    def lines(count):
        X = sl.species(X=1)
        rates = [X]
        for bits in range(1, count):
            rates.append((np.tanh, np.log1p)[bits % 2](rates[bits // 2]))
        bodies.clear()
        sl.solve(sl.Model(sl.Jump(0 >> X, rate=rate) for rate in rates[1:]), (0, 1e-3), method="direct")
        return sum(map(len, bodies))

    bodies, compiled = [], source.compiled

    def noted(signature, body, *rest):
        bodies.append(list(body))
        return compiled(signature, bodies[-1], *rest)

    monkeypatch.setattr(source, "compiled", noted)
    assert 0 < lines(400) == lines(100) < 30

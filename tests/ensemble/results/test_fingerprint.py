import pickle

import numpy as np
import pytest
import xarray as xr

import saltus as sl
from saltus.ensemble.results.fingerprint import fingerprint, functions


def build(labels="ab", shift=1, shared=True, function=np.cos, counted=0, once=True, table=1.0):
    X = sl.species(X=xr.DataArray([1, 2], {"site": list(labels)}))
    A, B = sl.species(A=0, B=0)
    first = sl.random.poisson(1.0)
    second = first if shared else sl.random.poisson(1.0)
    rate = sl.external(function, A) ** 2 + sl.interp(A, [0, 1], [0, table])
    jumps = [sl.Jump({A: A + first, B: B + second}, rate=rate), sl.Jump({B: 0}, rate=1)]
    stop = sl.Event(jumps[counted].count > 3, {A: 0}, once=once)
    return sl.Model(jumps, stop, sl.Jump(X >> X.shift(site=shift), k=1))


def digest(model):
    return fingerprint(model, model)


def test_equal_models_agree_whatever_was_done_with_them():
    model = build()
    before = digest(model)
    model.explain()
    assert before == digest(model) == digest(build()) == digest(model.with_values(A=0))
    plain = sl.parse("A -> B, k=k", A=5, B=0, k=1.0)
    assert digest(pickle.loads(pickle.dumps(plain))) == digest(plain)


@pytest.mark.parametrize(
    "change",
    [
        {"labels": "ba"},
        {"shift": -1},
        {"shared": False},
        {"function": np.sin},
        {"counted": 1},
        {"once": False},
        {"table": 2.0},
    ],
)
def test_any_difference_shows(change):
    assert digest(build(**change)) != digest(build())


def test_functions_are_named_and_not_read():
    first, second = build(function=lambda a: 1.0), build(function=lambda a: 2.0)
    assert digest(first) == digest(second)
    assert functions(first, first) == ["<lambda>"]

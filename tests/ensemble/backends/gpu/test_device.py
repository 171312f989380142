import sys

import mpmath
import numpy as np
import pytest
from support.cuda_models import epidemic

import saltus as sl

X = sl.species(X=1)
v = sl.variables(v=1.0)


@pytest.mark.parametrize(
    ("rules", "options", "named"),
    [
        ([sl.ODE(v, np.sin(v))], {}, "stepper"),
        ([sl.SDE(v, diffusion=0.1)], {}, "stochastic differential"),
        ([sl.Jump(0 >> X, rate=sl.lag(X, 1.0))], {}, "sl.lag"),
        ([sl.Jump(0 >> X, rate=sl.external(abs, X))], {}, "external"),
        ([sl.Jump(0 >> X, rate=sl.t)], {"variable_rate": "vr_direct"}, "vr_direct"),
        ([], {"callbacks": [sl.Callback(print, every=1)]}, "callbacks"),
        ([], {"record": True}, "record="),
        ([], {"t_eval": "jumps"}, "t_eval"),
        ([], {"method": sl.methods.Thinning(5.0)}, "Thinning"),
        ([], {"dtype": mpmath.mpf}, "mpmath"),
        ([], {"workers": 2}, "workers="),
    ],
)
def test_what_a_gpu_cannot_run_is_named(rules, options, named):
    with pytest.raises(sl.ModelError, match=f'does not support .*{named}.*device="cpu"'):
        sl.solve(sl.Model(sl.Jump(X >> 0, k=1.0), *rules), (0, 1), device="cuda", **options)


def test_an_unknown_device_lists_the_choices():
    with pytest.raises(sl.ModelError, match="cuda"):
        sl.solve(epidemic(), (0, 1), device="gpu")


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(sl.ModelError, match=r'pip install "\.\[cuda\]"'):
        sl.solve(epidemic(), (0, 1), device="cuda")


def test_a_missing_gpu_is_an_error():
    pytest.importorskip("numba_cuda")
    from numba import cuda

    if cuda.is_available():
        pytest.skip("there is a GPU")
    with pytest.raises(sl.ModelError, match="no NVIDIA GPU"):
        sl.solve(epidemic(), (0, 1), device="cuda")

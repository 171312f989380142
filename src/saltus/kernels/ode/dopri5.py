"""Dormand and Prince's pair of orders 5 and 4 (J. Comput. Appl. Math. 6:19, 1980), with Shampine's dense
output of order 4 (Math. Comput. 46:135, 1986). Seven evaluations a step."""

import numpy as np

from saltus.kernels.ode.explicit import checked_tableau

_A = np.array(
    [
        [0, 0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0],
    ]
)
_QUARTIC = np.array(
    [
        -12715105075 / 11282082432,
        0,
        87487479700 / 32700410799,
        -10690763975 / 1880347072,
        701980252875 / 199316789632,
        -1453857185 / 822651844,
        69997945 / 29380423,
    ]
)
# The cubic that matches both ends and their slopes, plus θ²(1 − θ)² times the quartic term.
_FIRST, _LAST, _RISE = np.eye(7)[0], np.eye(7)[6], _A[6]
_DENSE = [
    _FIRST,
    3 * _RISE - 2 * _FIRST - _LAST + _QUARTIC,
    _FIRST + _LAST - 2 * _RISE - 2 * _QUARTIC,
    _QUARTIC,
]

DOPRI5 = checked_tableau(
    _A,
    [0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1],
    _DENSE,
    test=0.4,
    defect_per_error=4.0,
    error=[71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
    coarse=[0],
    last=6,
    order=5,
    stable=3.3,
)

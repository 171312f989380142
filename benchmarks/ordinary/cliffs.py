"""One SIRS model, with each feature added alone."""

import numpy as np

import saltus as sl
from benchmarks.ordinary.targets import BETA, GAMMA, OMEGA, RECOVERY, WANING, YEAR, I, N, R, S, infection

SPAN = 4 * YEAR
visitors, cost, beta = sl.species(visitors=0), sl.variables(cost=0.0), sl.parameters(beta=BETA)
t, people = sl.t, S + I + R


def _feature(*others, options=None, **changed):
    rules = {"infect": infection(BETA), "recover": RECOVERY, "wane": WANING} | changed
    return sl.Model(*others, **rules), options or {}


PLAIN = _feature()[0]
FEATURES = {
    "a seasonal rate": _feature(infect=infection(BETA * (1 + 0.3 * np.cos(2 * np.pi * t / YEAR)))),
    "a rate from a table": _feature(infect=infection(sl.interp(t, [0, 400, SPAN], [0.3, 0.4, 0.25]))),
    "a costly rate": _feature(infect=sl.Jump(S + I >> 2 * I, rate=0.25 * S * (I / N) ** 0.9)),
    "a derived total": _feature(infect=sl.Jump(S + I >> 2 * I, k=BETA / people)),
    "a switch in a rate": _feature(infect=infection(sl.where(I > 800, BETA / 2, BETA))),
    "a lockdown event": _feature(sl.Event(I > 800, {beta: 0.8 * BETA}), infect=infection(beta)),
    "a stop event": _feature(sl.Event(I == 0, stop=True)),
    "a weekly event": _feature(sl.Event(every=7, effect={visitors: visitors + 1})),
    "a saved incidence": _feature(options={"save": {"I": I, "recoveries": RECOVERY.count}}),
    "a daily delayed jump": _feature(sl.Jump(0 >> visitors, rate=1, delay=5)),
    "a daily random effect": _feature(sl.Jump({visitors: visitors + sl.random.poisson(3)}, rate=1)),
    "an unrelated ODE": _feature(sl.ODE(cost, 1 + np.sin(cost) / 2 - cost / 100)),
    "waning after a fixed delay": _feature(recover=sl.Jump(I >> S, k=GAMMA, delay=1 / OMEGA)),
    "a random cost of each recovery": _feature(
        recover=sl.Jump({I: I - 1, R: R + 1, cost: cost + sl.random.exponential(1)}, rate=GAMMA * I)
    ),
    "a record of each recovery": _feature(options={"record": ["recover"]}),
    "waning after a gamma delay": _feature(recover=sl.Jump(I >> S, k=GAMMA, delay=sl.random.gamma(4, 25))),
}

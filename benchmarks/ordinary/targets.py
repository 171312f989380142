"""Three models that are one feature away from a plain network."""

import numpy as np

import saltus as sl
from benchmarks.ordinary.loops import Case, direct, inlined

N, BETA, GAMMA, OMEGA, SEASON, YEAR = 10_000, 0.3, 0.1, 0.01, 0.3, 365.0
S, I, R = sl.species(S=N - 100, I=100, R=0)
RECOVERY, WANING = sl.Jump(I >> R, k=GAMMA), sl.Jump(R >> S, k=OMEGA)


def infection(beta):
    return sl.Jump(S + I >> 2 * I, k=beta / N)


@inlined
def _fire(x, channel):
    s, i, r = x[:3]
    return (s - 1, i + 1, r) if channel == 0 else (s, i - 1, r + 1) if channel == 1 else (s + 1, i, r - 1)


def seasonal():
    model = sl.Model(infection(BETA * (1 + SEASON * np.cos(2 * np.pi * sl.t / YEAR))), RECOVERY, WANING)

    def rates(x):
        return BETA * (1 + SEASON) / N * x[0] * x[1], GAMMA * x[1], OMEGA * x[2]

    def fire(x, channel, t, rng):
        if channel == 0 and rng.random() * (1 + SEASON) > 1 + SEASON * np.cos(2 * np.pi * t / YEAR):
            return x
        return _fire(x, channel)

    return Case(model, 2 * YEAR, ["S", "I", "R"], direct((N - 100, 100, 0), 2 * YEAR, rates, fire))


def lockdown():
    beta = sl.parameters(beta=BETA)
    events = sl.Event(I > 800, {beta: BETA / 2}), sl.Event(I < 400, {beta: BETA})
    model = sl.Model(infection(beta), RECOVERY, WANING, events)

    def rates(x):
        return x[3] / N * x[0] * x[1], GAMMA * x[1], OMEGA * x[2]

    def fire(x, channel, t, rng):
        s, i, r = _fire(x, channel)
        return s, i, r, BETA / 2 if i > 800 else BETA if i < 400 else x[3]

    return Case(model, 2 * YEAR, ["S", "I", "R"], direct((N - 100, 100, 0, BETA), 2 * YEAR, rates, fire))


def repressilator():
    alpha, half, hill, translation, decay, span = 30.0, 40.0, 2.3, 2.0, 0.2, 500.0
    m, p = sl.species(m0=0, m1=0, m2=0), sl.species(p0=50, p1=0, p2=0)
    rules = [
        [
            sl.Jump(0 >> m[i], rate=alpha / (1 + (p[i - 1] / half) ** hill)),
            sl.Jump(m[i] >> 0, k=1),
            sl.Jump(m[i] >> m[i] + p[i], k=translation),
            sl.Jump(p[i] >> 0, k=decay),
        ]
        for i in range(3)
    ]

    @inlined
    def repressed(protein):
        return alpha / (1 + (protein / half) ** hill)

    def rates(x):
        a, b, c, p, q, r, f, g, h = x
        return (
            f,
            g,
            h,
            a,
            b,
            c,
            translation * a,
            translation * b,
            translation * c,
            decay * p,
            decay * q,
            decay * r,
        )

    def fire(x, channel, t, rng):
        a, b, c, p, q, r, f, g, h = x
        gene, change = channel % 3, 1.0 - 2.0 * (channel // 3 % 2)
        if channel < 6:
            return (
                a + change * (gene == 0),
                b + change * (gene == 1),
                c + change * (gene == 2),
                p,
                q,
                r,
                f,
                g,
                h,
            )
        if gene == 0:
            return a, b, c, p + change, q, r, f, repressed(p + change), h
        if gene == 1:
            return a, b, c, p, q + change, r, f, g, repressed(q + change)
        return a, b, c, p, q, r + change, repressed(r + change), g, h

    start = 0, 0, 0, 50, 0, 0, alpha, repressed(50.0), alpha
    return Case(sl.Model(rules), span, ["m0", "m1", "m2", "p0", "p1", "p2"], direct(start, span, rates, fire))


TARGETS = {
    "SIRS with a seasonal rate": seasonal,
    "SIRS with a lockdown": lockdown,
    "Repressilator, Hill exponent 2.3": repressilator,
}

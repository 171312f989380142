"""Small models from other fields, each with its loop."""

import numpy as np

import saltus as sl
from benchmarks.ordinary.loops import Case, direct


def _birth_or_death(x, channel, t, rng):
    return (x[0] + (1.0 if channel == 0 else -1.0),)


def _birth_death(start, span, rates):
    """`rates` serves both sides."""
    n = sl.species(n=start)
    up, down = rates((n,))
    model = sl.Model(sl.Jump({n: n + 1}, rate=up), sl.Jump({n: n - 1}, rate=down))
    return Case(model, span, ["n"], direct((start,), span, rates, _birth_or_death))


def queue():
    return _birth_death(0, 2000, lambda x: (9.0, np.minimum(x[0], 10.0)))


def moran():
    def rates(x):
        mutants, others = x[0], 500 - x[0]
        return (1.01 * mutants + 2) * others / (500 + 0.01 * mutants), (others + 2) * mutants / 500

    return _birth_death(250, 200, rates)


def schlogl():
    return _birth_death(
        250,
        10,
        lambda x: (200 + 0.015 * x[0] * (x[0] - 1), 3.5 * x[0] + x[0] * (x[0] - 1) * (x[0] - 2) / 6e4),
    )


def predators():
    prey, hunters = sl.species(prey=500, hunters=200)
    model = sl.Model(
        sl.Jump(0 >> prey, rate=5 + prey),
        sl.Jump(prey >> 0, rate=prey**2 / 2000),
        sl.Jump(prey >> hunters, rate=prey * hunters / (800 + prey)),
        sl.Jump(hunters >> 0, k=0.5),
    )

    def rates(x):
        return 5 + x[0], x[0] * x[0] / 2000, x[0] * x[1] / (800 + x[0]), 0.5 * x[1]

    def fire(x, channel, t, rng):
        if channel < 2:
            return x[0] + (1.0 if channel == 0 else -1.0), x[1]
        return (x[0] - 1, x[1] + 1) if channel == 2 else (x[0], x[1] - 1)

    return Case(model, 30, ["prey", "hunters"], direct((500, 200), 30, rates, fire))


def wilson_cowan():
    def rates(x):
        drive = np.tanh(np.maximum((7.0 * x[0] - 6.8 * x[1]) / 800 + 0.01, 0.0))
        return (800 - x[0]) * drive, (800 - x[1]) * drive, 0.1 * x[0], 0.1 * x[1]

    def fire(x, channel, t, rng):
        change = 1.0 if channel < 2 else -1.0
        return (x[0], x[1] + change) if channel % 2 else (x[0] + change, x[1])

    e, i = sl.species(e=100, i=100)
    effects = {e: e + 1}, {i: i + 1}, {e: e - 1}, {i: i - 1}
    model = sl.Model(
        [sl.Jump(effect, rate=rate) for effect, rate in zip(effects, rates((e, i)), strict=True)]
    )
    return Case(model, 200, ["e", "i"], direct((100, 100), 200, rates, fire))


def two_ages():
    contacts, sizes = np.array([[0.3, 0.1], [0.1, 0.2]]), np.array([4000, 6000])
    S, I = sl.species(S=sizes - 20, I=[20, 20], dims="age")
    force = sl.constant(contacts / sizes, dims=("age", "source")) @ I.rename(age="source")
    model = sl.Model(sl.Jump(S >> I, k=force), sl.Jump(I >> S, k=0.2))
    (a, b), (c, d) = contacts / sizes

    def rates(x):
        return (
            (4000 - x[1]) * (a * x[1] + b * x[2]),
            (6000 - x[2]) * (c * x[1] + d * x[2]),
            0.2 * x[1],
            0.2 * x[2],
        )

    def fire(x, channel, t, rng):
        change = 1.0 if channel < 2 else -1.0
        return (x[0] + change, x[1], x[2] + change) if channel % 2 else (x[0] + change, x[1] + change, x[2])

    return Case(model, 60, ["I"], direct((40, 20, 20), 60, rates, fire))


def bursts():
    protein = sl.species(protein=0)
    model = sl.Model(
        sl.Jump({protein: protein + sl.random.geometric(0.2)}, rate=10), sl.Jump(protein >> 0, k=0.1)
    )

    def fire(x, channel, t, rng):
        return (x[0] + (rng.geometric(0.2) if channel == 0 else -1),)

    return Case(model, 300, ["protein"], direct((0,), 300, lambda x: (10.0, 0.1 * x[0]), fire))


def delayed_feedback():
    mrna, protein = sl.species(mrna=0, protein=0)
    model = sl.Model(
        sl.Jump(0 >> mrna, rate=5 / (1 + (protein / 200) ** 4), delay=20),
        sl.Jump(mrna >> mrna + protein, k=0.5),
        sl.Jump(mrna >> 0, k=0.04),
        sl.Jump(protein >> 0, k=0.04),
    )

    def rates(x):
        return 0.5 * x[0], 0.04 * x[1], 0.04 * x[0], 5 / (1 + (x[1] / 200) ** 4)

    def fire(x, channel, t, rng):
        if channel == 0 or channel == 1:
            return x[0], x[1] + (1.0 if channel == 0 else -1.0)
        return x[0] + (channel == -1) - (channel == 2), x[1]

    return Case(model, 1000, ["mrna", "protein"], direct((0, 0), 1000, rates, fire, delay=20.0, delayed=3))


def insurance():
    surplus = sl.variables(surplus=50.0)
    model = sl.Model(sl.ODE(surplus, 11), sl.Jump({surplus: surplus - sl.random.exponential(1)}, rate=10))

    def fire(x, channel, t, rng):
        return (x[0] - rng.standard_exponential(),)

    loop = direct((50,), 500, lambda x: (10.0,), fire, lambda x, elapsed: (x[0] + 11 * elapsed,))
    return Case(model, 500, ["surplus"], loop)


def tumour():
    sensitive, resistant = sl.species(sensitive=20, resistant=0)
    death = sl.parameters(death=0.5)
    model = sl.Model(
        sl.Jump(sensitive >> 2 * sensitive, k=1),
        sl.Jump(sensitive >> 0, k=death),
        sl.Jump(sensitive >> resistant, k=0.01),
        sl.Jump(resistant >> 2 * resistant, k=0.1),
        sl.Event(sensitive + resistant > 2000, {death: 1.5}, once=True),
    )

    def fire(x, channel, t, rng):
        a, b = x[0] + (channel == 0) - (channel == 1 or channel == 2), x[1] + (channel >= 2)
        return a, b, 1.5 if a + b > 2000 else x[2]

    loop = direct((20, 0, 0.5), 25, lambda x: (x[0], x[2] * x[0], 0.01 * x[0], 0.1 * x[1]), fire)
    return Case(model, 25, ["sensitive", "resistant"], loop)


FIELDS = {
    "Queue with 10 servers": queue,
    "Moran process with selection": moran,
    "Schlögl's reaction": schlogl,
    "Predators with a handling time": predators,
    "Wilson–Cowan neurons": wilson_cowan,
    "SIS with a contact matrix": two_ages,
    "A gene that bursts": bursts,
    "A gene with delayed feedback": delayed_feedback,
    "An insurer's surplus": insurance,
    "A tumour under treatment": tumour,
}

"""Random small networks against their master equation."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import linalg, special
from support import assert_frequencies, every_method

import saltus as sl

NAMES = "ABC"
MOLECULES = 12  # no jump adds to them, so the states are few
END = 0.6

# Each works on symbols and on arrays alike.
LAWS = (
    lambda a, b: 6 / (1 + (b - 3) ** 2) * np.minimum(a, 1),
    lambda a, b: a * (1.1 + np.sin(b)),
)

STATES = np.array([s for s in itertools.product(range(MOLECULES + 1), repeat=3) if sum(s) <= MOLECULES])
SHAPE = (MOLECULES + 1,) * len(NAMES)


def side(counts, symbols):
    terms = [int(count) * symbol for count, symbol in zip(counts, symbols, strict=True) if count]
    return sum(terms[1:], terms[0]) if terms else 0


@cache
def network(seed):
    """A model with mass action of orders 0 to 3 and two general rates, and the law of its last state."""
    generator = np.random.default_rng(seed)

    def spread(molecules):
        return generator.multinomial(molecules, np.full(len(NAMES), 1 / len(NAMES)))

    initial = spread(MOLECULES - 2)
    symbols = sl.species(**dict(zip(NAMES, initial, strict=True)))
    gained = spread(1)
    jumps = [sl.Jump(0 >> side(gained, symbols), k=2 * (sum(symbols) < MOLECULES))]
    channels = [(gained, 2.0 * (STATES.sum(axis=1) < MOLECULES))]
    for order in (1, 1, 2, 2, 2, 3, 3):
        used, made = spread(order), spread(order - generator.integers(2))
        k = generator.uniform(0.2, 2) / 3 ** (order - 1)
        jumps.append(sl.Jump(side(used, symbols) >> side(made, symbols), k=k))
        channels.append((made - used, k * special.comb(STATES, used).prod(axis=1)))
    for law in LAWS:
        a, b, c = generator.permutation(len(NAMES))
        jumps.append(sl.Jump(symbols[a] >> symbols[c], rate=law(symbols[a], symbols[b])))
        channels.append((np.diff(np.eye(3, dtype=int)[[a, c]], axis=0)[0], law(STATES[:, a], STATES[:, b])))

    codes, moves = np.ravel_multi_index(STATES.T, SHAPE), np.zeros((len(STATES), len(STATES)))
    for change, rates in channels:
        (live,) = np.nonzero(rates)
        moves[live, codes.searchsorted(np.ravel_multi_index((STATES[live] + change).T, SHAPE))] += rates[live]
    law = np.zeros(np.prod(SHAPE))
    start = codes.searchsorted(np.ravel_multi_index(initial, SHAPE))
    law[codes] = linalg.expm(END * (moves - np.diag(moves.sum(axis=1))))[start]
    return sl.Model(*jumps), law


@every_method
@pytest.mark.parametrize("seed", range(6))
def test_a_random_network_has_the_law_of_its_master_equation(method, seed):
    model, law = network(seed)
    found = sl.solve(model, (0, END), t_eval=[END], paths=40_000, seed=seed, method=method)
    assert_frequencies(np.ravel_multi_index([found[name].values.astype(int) for name in NAMES], SHAPE), law)

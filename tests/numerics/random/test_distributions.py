import inspect
import itertools
import os
import subprocess
import sys
from math import inf, nan

import mpmath
import numpy as np
import pytest
from scipy import stats

from saltus.jit.native import bind
from saltus.jit.structs import Indices, Reals, Struct
from saltus.numerics.random.distributions import DISTRIBUTIONS, Entry
from saltus.numerics.random.stream import Stream, seed_stream

LEVEL = 1e-5  # a few hundred tests share it
EVERYWHERE = (-inf, inf)

REFERENCES = {
    "beta": stats.beta,
    "cauchy": stats.cauchy,
    "chisquare": stats.chi2,
    "exponential": lambda scale: stats.expon(0, scale),
    "gamma": lambda shape, scale: stats.gamma(shape, 0, scale),
    "gumbel": stats.gumbel_r,
    "laplace": stats.laplace,
    "logistic": stats.logistic,
    "lognormal": lambda mean, sigma: stats.lognorm(sigma, 0, np.exp(mean)),
    "normal": stats.norm,
    "pareto": stats.lomax,
    "rayleigh": lambda scale: stats.rayleigh(0, scale),
    "standard_t": stats.t,
    "triangular": lambda left, mode, right: stats.triang((mode - left) / (right - left), left, right - left),
    "uniform": lambda low, high: stats.uniform(low, high - low),
    "weibull": stats.weibull_min,
    "binomial": stats.binom,
    "geometric": stats.geom,
    "hypergeometric": lambda good, bad, sample: stats.hypergeom(good + bad, good, sample),
    "integers": stats.randint,
    "negative_binomial": stats.nbinom,
    "poisson": stats.poisson,
}
ARGUMENTS = {
    "beta": [(2, 5), (0.5, 0.3), (1, 1), (0.01, 3), (1, 1e12), (1e6, 2e6)],
    "cauchy": [(1, 2)],
    "chisquare": [(3,), (0.4,)],
    "exponential": [(2,), (1e-200,)],
    "gamma": [(8, 2.5), (1, 1), (0.3, 2), (0.02, 1), (1e5, 1e-3)],
    "gumbel": [(1, 2)],
    "laplace": [(-1, 3)],
    "logistic": [(2, 0.5)],
    "lognormal": [(1, 0.5), (0, 30)],
    "normal": [(3, 2), (0, 1e-200)],
    "pareto": [(3,), (0.05,), (1e12,)],
    "rayleigh": [(2,)],
    "standard_t": [(4,), (0.1,), (1e14,)],
    "triangular": [(1, 2, 6), (0, 0, 1), (-3e9, 1e9, 1e9)],
    "uniform": [(-2, 5)],
    "weibull": [(1.5,), (0.05,), (1e3,)],
    "binomial": [
        (20, 0.3),
        (60, 0.5),
        (100, 0.7),
        (400, 0.99),
        (10**15, 1e-12),
        (10**15, 1 - 1e-14),
        (10**9, 0.4),
    ],
    "geometric": [(0.1,), (0.6,), (1e-15,)],
    "hypergeometric": [(7, 12, 9), (30, 6, 28), (5, 4, 3), (500, 900, 1000), (9000, 700, 300)],
    "integers": [(-3, 9), (0, 3 * 2**51)],
    "negative_binomial": [(5, 0.3), (0.2, 0.01), (1, 0.5), (0.05, 1e-12), (3, 1e-12), (1e9, 0.9)],
    "poisson": [(2,), (29.9,), (30,), (1234.5,), (1e9,)],
}
CASES = [(name, arguments) for name, cases in ARGUMENTS.items() for arguments in cases]


class Draws(Struct):
    entry: Entry
    x: Reals
    inputs: Indices
    out: Reals


def fill(draws: Draws, stream: Stream, n: int) -> None:
    for i in range(n):
        draws.out[i] = draws.entry(0, draws.x, draws.inputs, 1, stream)


def draw(name, arguments, bounds=EVERYWHERE, n=20_000, prepare=bind):
    """Draws whose arguments are stored backwards, and whose inputs start at 1."""
    x = [*arguments, *bounds][::-1]
    inputs = [0, *reversed(range(len(x)))]
    draws = Draws(entry=prepare(DISTRIBUTIONS[name].entry), x=x, inputs=inputs, out=np.empty(n))
    stream = Stream()
    with np.errstate(all="ignore"):
        seed_stream(stream, 1, 0)
        prepare(fill)(draws, stream, n)
    return draws.out


def assert_counts(counts, masses):
    assert not counts[masses == 0].any()
    counts, expected = counts[masses > 0], masses[masses > 0] / masses.sum() * counts.sum()
    rare = expected < 10
    if rare.any():
        assert (
            stats.binomtest(counts[rare].sum(), counts.sum(), expected[rare].sum() / counts.sum()).pvalue
            > LEVEL
        )
    counts, expected = counts[~rare], expected[~rare]
    assert (
        counts.size == 1 or stats.chisquare(counts, expected * counts.sum() / expected.sum()).pvalue > LEVEL
    )


def assert_follows(values, law, bounds=EVERYWHERE):
    """Compare counts between quantiles of the first thousand values with the law's masses."""
    low, high = bounds
    assert low <= values.min() and values.max() <= high
    if hasattr(law, "pmf"):
        assert np.all(values == np.floor(values))
        low = np.ceil(low) - 1
    inner = np.quantile(values[:1000], np.linspace(0, 1, 41), method="nearest")
    if hasattr(law, "pdf"):
        inner = inner[abs(inner) >= np.finfo(float).tiny]  # underflow makes an atom at zero
    edges = np.unique([low, *inner, high])
    masses = -np.diff(law.sf(edges)) if law.sf(low) < 0.5 else np.diff(law.cdf(edges))
    assert_counts(np.bincount(np.searchsorted(edges[1:], values[1000:]), minlength=masses.size), masses)


@pytest.mark.parametrize(("name", "arguments"), CASES, ids=str)
def test_draws_follow_scipy(name, arguments):
    assert_follows(draw(name, arguments, n=300_000), REFERENCES[name](*arguments))


@pytest.mark.parametrize(("name", "arguments"), CASES, ids=str)
@pytest.mark.parametrize("levels", [(0.0, 0.02), (0.3, 0.36), (0.2, 0.9), (0.999, 1.0)], ids=str)
def test_truncated_draws_follow_scipy(name, arguments, levels):
    law = REFERENCES[name](*arguments)
    bounds = law.ppf(levels[0]) if levels[0] else -inf, law.ppf(levels[1]) if levels[1] < 1 else inf
    assert_follows(draw(name, arguments, bounds, n=10_000), law, bounds)


@pytest.mark.parametrize(
    ("name", "arguments", "bounds"),
    [
        ("normal", (0, 1), (8, inf)),
        ("normal", (5, 2), (-inf, -60)),
        ("normal", (0, 1), (-0.01, 0.03)),
        ("exponential", (1,), (50, 51)),
        ("gamma", (1e-3, 1), (1e-30, inf)),
        ("gamma", (1e-3, 1), (1e-300, 1e-200)),
        ("gamma", (8, 2.5), (500, 1e300)),
        ("gamma", (8, 2.5), (-5, 1e-20)),
        ("beta", (1e-3, 1e-3), (1e-9, 1 - 1e-9)),
        ("beta", (3, 40), (0.99, 7)),
        ("cauchy", (0, 1), (1e100, inf)),
        ("standard_t", (5,), (-inf, -1e20)),
        ("gumbel", (0, 1), (-inf, -6)),
        ("lognormal", (0, 1), (1e9, inf)),
        ("triangular", (0, 1, 4), (0.98, 1.05)),
        ("poisson", (2,), (30, inf)),
        ("poisson", (1e-9,), (0.5, inf)),
        ("poisson", (500,), (-3, 100.7)),
        ("poisson", (1e4,), (9998, 10_003)),
        ("binomial", (100, 0.1), (90, 500)),
        ("negative_binomial", (1e-6, 1e-6), (1, inf)),
        ("geometric", (0.1,), (3000, 3004)),
        ("hypergeometric", (50, 60, 70), (-inf, 14)),
        ("integers", (0, 10**9), (-5, 3.5)),
    ],
    ids=str,
)
def test_far_tails_follow_scipy(name, arguments, bounds):
    assert_follows(draw(name, arguments, bounds), REFERENCES[name](*arguments), bounds)


@pytest.mark.parametrize(
    ("name", "arguments", "bounds", "limit"),
    [
        ("normal", (0, 1), (1e5, inf), stats.expon(1e5, 1e-5)),
        ("normal", (0, 1), (3, 3 + 1e-11), stats.uniform(3, 1e-11)),
        ("exponential", (2,), (1e9, inf), stats.expon(1e9, 2)),
        ("laplace", (0, 1), (1e6, inf), stats.expon(1e6)),
        ("logistic", (0, 1), (1e6, inf), stats.expon(1e6)),
        ("gumbel", (0, 1), (1e4, inf), stats.expon(1e4)),
        ("weibull", (1e3,), (0, 0.1), stats.powerlaw(1e3, 0, 0.1)),
        ("gamma", (3, 1), (1e7, inf), stats.expon(1e7)),
        ("gamma", (1e15, 1), EVERYWHERE, stats.norm(1e15, 1e15**0.5)),
        ("gamma", (1e15, 1), (1e15 + 2e8, inf), stats.norm(1e15, 1e15**0.5)),
        ("poisson", (1e15,), EVERYWHERE, stats.norm(1e15, 1e15**0.5)),
        ("poisson", (1e15,), (1e15 + 2e8, inf), stats.norm(1e15, 1e15**0.5)),
        ("poisson", (1e15,), (2e15, inf), stats.geom(0.5, loc=2e15 - 1)),
        ("binomial", (1e15, 0.5), EVERYWHERE, stats.norm(5e14, 0.5 * 1e15**0.5)),
        ("hypergeometric", (2e15, 2e15, 2e15), EVERYWHERE, stats.norm(1e15, 0.5 * 1e15**0.5)),
        ("hypergeometric", (4e15, 6, 2e15 + 3), EVERYWHERE, stats.binom(6, 0.5, loc=2e15 - 3)),
        ("hypergeometric", (30, 1e15, 1e14), (8, inf), stats.binom(30, 0.1)),
    ],
    ids=lambda value: "" if hasattr(value, "cdf") else str(value),
)
def test_extremes_beyond_scipy_follow_their_limits(name, arguments, bounds, limit):
    assert_follows(draw(name, arguments, bounds, n=50_000), limit, bounds)


def test_tiny_gamma_shapes_underflow_as_often_as_they_should():
    edges = np.array([0, 1e-300, 1e-200, 1e-100, 1e-10, 1e-2, 1, inf])
    counts, _ = np.histogram(draw("gamma", (1e-3, 1), n=300_000), edges)
    below = [float(mpmath.gammainc(1e-3, 0, edge, regularized=True)) for edge in edges]
    assert_counts(counts, np.diff(below))


@pytest.mark.parametrize("name", ["normal", "gamma", "beta", "lognormal", "standard_t", "pareto", "uniform"])
def test_a_range_one_float_wide_is_hit(name):
    bounds = 0.7, np.nextafter(0.7, 1)
    assert set(draw(name, ARGUMENTS[name][0], bounds, n=100)) <= set(bounds)


@pytest.mark.parametrize(("bounds", "masses"), [(EVERYWHERE, [1, 0, 3, 6]), ((-1, 5), [1, 0, 3, 0])])
def test_choice_follows_its_probabilities(bounds, masses):
    options = [5, 2, -1, 7.5]
    values = draw("choice", (4, *options, 0.1, 0, 0.3, 0.6), bounds)
    counts = (values[:, None] == options).sum(axis=0)
    assert counts.sum() == values.size
    assert_counts(counts, np.array(masses))


@pytest.mark.parametrize(
    ("name", "arguments", "value"),
    [
        *[(name, (2, 0), 2) for name in ("normal", "laplace", "logistic", "gumbel", "cauchy")],
        *[(name, (0,), 0) for name in ("exponential", "rayleigh", "weibull", "poisson")],
        ("lognormal", (0, 0), 1),
        ("gamma", (0, 1), 0),
        ("gamma", (2, 0), 0),
        ("uniform", (3, 3), 3),
        ("triangular", (3, 3, 3), 3),
        ("binomial", (0, 0.5), 0),
        ("binomial", (7, 0), 0),
        ("binomial", (7, 1), 7),
        ("geometric", (1,), 1),
        ("negative_binomial", (3, 1), 0),
        ("integers", (4, 5), 4),
        ("hypergeometric", (0, 0, 0), 0),
        ("hypergeometric", (5, 0, 3), 3),
        ("hypergeometric", (5, 4, 9), 5),
        ("choice", (2, 8, 9, 1, 0), 8),
    ],
    ids=str,
)
def test_degenerate_distributions_have_one_value(name, arguments, value):
    for bounds in (EVERYWHERE, (value, value)):
        assert set(draw(name, arguments, bounds, n=50)) == {value}
    for bounds in ((value + 0.5, inf), (-inf, value - 0.5), (value + 1, value + 2)):
        assert np.isnan(draw(name, arguments, bounds, n=50)).all()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[(name, (1, -1)) for name in ("normal", "lognormal", "laplace", "logistic", "gumbel", "cauchy")],
        *[(name, (-1,)) for name in ("exponential", "rayleigh", "weibull", "poisson")],
        *[(name, (0,)) for name in ("chisquare", "pareto", "standard_t", "geometric")],
        *[("gamma", each) for each in ((-1, 1), (1, -1))],
        *[("beta", each) for each in ((0, 1), (1, 0))],
        *[("binomial", each) for each in ((2.5, 0.5), (-1, 0.5), (3, 1.1), (3, -0.1))],
        *[("negative_binomial", each) for each in ((0, 0.5), (1, 0), (1, 1.1))],
        *[("integers", each) for each in ((3, 3), (0.5, 3), (0, 1e17))],
        *[("hypergeometric", each) for each in ((2, 2, 5), (2.5, 2, 1), (-1, 3, 1))],
        *[("choice", (2, 1, 2, *each)) for each in ((0.5, 0.6), (1.5, -0.5), (nan, 1))],
        ("choice", (1, nan, 1)),
        ("choice", (0,)),
        ("geometric", (1.1,)),
        ("uniform", (2, 1)),
        ("triangular", (0, 2, 1)),
    ],
    ids=str,
)
def test_invalid_arguments_give_nan(name, arguments):
    assert np.isnan(draw(name, arguments, n=20)).all()


@pytest.mark.parametrize("name", ARGUMENTS)
def test_non_finite_arguments_and_massless_ranges_give_nan(name):
    arguments = ARGUMENTS[name][0]
    for i, bad in itertools.product(range(len(arguments)), (nan, inf, -inf)):
        assert np.isnan(draw(name, (*arguments[:i], bad, *arguments[i + 1 :]), n=5)).all()
    least, most = REFERENCES[name](*arguments).support()
    for bounds in ((3, 2), (nan, 5), (0, nan), (2.5, 2.5), (-inf, least - 0.5), (most + 0.5, inf)):
        assert np.isnan(draw(name, arguments, bounds, n=5)).all()


@pytest.mark.parametrize(("name", "arguments"), [*CASES, ("choice", (2, 1, 50, 0.3, 0.7))], ids=str)
def test_python_gives_the_compiled_bits(name, arguments):
    plain = draw(name, arguments, n=200)
    for bounds, n in ((EVERYWHERE, 200), ((plain.max(), inf), 5), ((-inf, plain.min()), 5)):
        python = draw(name, arguments, bounds, n, prepare=lambda function: function)
        np.testing.assert_array_equal(python, draw(name, arguments, bounds, n))


@pytest.mark.parametrize("name", sorted(set(DISTRIBUTIONS) - {"cauchy", "choice", "integers"}))
def test_arguments_are_numpys(name):
    parameters = inspect.signature(getattr(np.random.default_rng(0), name)).parameters.values()
    expected = [(p.name, None if p.default is p.empty else p.default) for p in parameters if p.name != "size"]
    assert list(DISTRIBUTIONS[name].arguments.items()) == expected


def test_entries_have_their_own_cache_files_which_later_processes_load(tmp_path):
    assert len({each.entry.__qualname__ for each in DISTRIBUTIONS.values()}) == len(DISTRIBUTIONS)
    script = (
        "from saltus.jit.native import bind\n"
        "from saltus.numerics.random.distributions import DISTRIBUTIONS\n"
        "import sys\n"
        "print(*(bind(DISTRIBUTIONS[name].entry).compiled.cache_hits for name in sys.argv[1:]))"
    )
    environment = {**os.environ, "SALTUS_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
    hits = [
        subprocess.check_output([sys.executable, "-c", script, *names], env=environment, text=True).split()
        for names in (["uniform", "exponential"], ["exponential", "uniform"])
    ]
    assert hits == [["0", "0"], ["1", "1"]]
    assert len(list(tmp_path.rglob("*.nbc"))) == 2

import numpy as np

from saltus.jit.native import bind
from saltus.jit.structs import Reals
from saltus.numerics.arithmetic import simd
from saltus.numerics.arithmetic.simd import WIDTH, load, store


def every_operation(given: Reals, out: Reals) -> None:
    a, b, c = load(given, 0), load(given, 1), load(given, 2)
    store(out, 0, -a / (abs(b) + -a) - c * c * simd.spread(simd.total(a)))
    store(out, 1, simd.fma(a, b, c))
    store(out, 2, simd.combination(given, 2, given, 2))
    store(out, 3, simd.fronts(a, b))
    store(out, 4, simd.backs(a, b))
    store(out, 5, simd.back_and_front(a, b))
    store(out, 6, simd.front_and_back(a, b))


def test_octets_are_arrays_of_eight_with_the_same_bits_compiled_or_not():
    a, b, c = given = np.random.default_rng(0).normal(size=(3, WIDTH))
    compiled, plain = np.zeros((2, 7 * WIDTH))
    bind(every_operation)(given.ravel(), compiled)
    every_operation(given.ravel(), plain)
    np.testing.assert_array_equal(compiled, plain)
    halves = [np.append(x, y) for x, y in [(a[:4], b[:4]), (a[4:], b[4:]), (a[4:], b[:4]), (a[:4], b[4:])]]
    expected = [a / (a - abs(b)) - c * c * a.sum(), a * b + c, c[0] * a + c[1] * b, *halves]
    np.testing.assert_allclose(compiled, np.ravel(expected), rtol=1e-12)

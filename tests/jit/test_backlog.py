from saltus.jit.backlog import Backlog
from saltus.kernels.bounds.windows import accept, open_envelope
from saltus.kernels.ode import switching
from saltus.kernels.reseed import reseed
from saltus.numerics.random.distributions import DISTRIBUTIONS


def test_the_largest_kernel_is_begun_first():
    assert list(Backlog([reseed, switching.step]).taken()) == [switching.step, reseed]


def test_kernels_that_share_functions_go_to_one_process():
    draw = DISTRIBUTIONS["normal"].entry
    backlog = Backlog([draw, accept, open_envelope])
    first, second = backlog.taken(), backlog.taken()
    taken = next(first), next(second), next(first)
    assert taken[1] is draw and {*taken} == {draw, accept, open_envelope}
    assert not [*first, *second]

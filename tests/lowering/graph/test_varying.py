import numpy as np

import saltus as sl
from saltus.kernels.state import tables
from saltus.lowering.lower import lower
from saltus.lowering.program import Request


def test_unthinned_rates_are_left_whole_and_need_no_windows():
    model = sl.parse("X -> 0, k=1\n2 X -> Y, k=t\n0 -> X, k=2 * t", X=4, Y=0)
    program = lower(model, Request(thinned=False))
    varying = program.varying
    assert program.windows.size == 0
    assert sorted(program.rule[varying.channel]) == [1, 2]
    assert (program.channels.coefficient[varying.channel] == tables.ZERO).all()
    assert np.array_equal(varying.whole.items, np.sort(varying.source))
    assert [varying.plan.row(row)[-1] for row in range(2)] == list(varying.source)
    assert lower(model, Request()).varying.size == 0

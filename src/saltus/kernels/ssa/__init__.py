"""Aggregators choose the next jump among rates that are constant until then. See `loop.py`."""

from saltus.kernels.ssa.direct import DIRECT
from saltus.kernels.ssa.direct_cr import DIRECT_CR
from saltus.kernels.ssa.factored import FACTORED
from saltus.kernels.ssa.frm import FRM
from saltus.kernels.ssa.local import LOCAL
from saltus.kernels.ssa.nrm import NRM
from saltus.kernels.ssa.rssa import RSSA, RSSA_CR
from saltus.kernels.ssa.sorting_direct import SORTING_DIRECT

AGGREGATORS = {
    "direct": DIRECT,
    "frm": FRM,
    "nrm": NRM,
    "sorting_direct": SORTING_DIRECT,
    "direct_cr": DIRECT_CR,
    "rssa": RSSA,
    "rssa_cr": RSSA_CR,
    "coevolve": NRM,
    "factored": FACTORED,
    "local": LOCAL,
}

"""Steppers advance the differential equations between jumps. See `step.py`."""

from saltus.kernels.ode.dop853 import DOP853
from saltus.kernels.ode.dopri5 import DOPRI5
from saltus.kernels.ode.switching import Scheme

EXPLICIT = {"dopri5": DOPRI5, "dop853": DOP853}  # FIFTH and EIGHTH come first
TABLEAUS = list(EXPLICIT.values())
STEPPERS = {"auto": Scheme.AUTOMATIC, "taylor": Scheme.SERIES, "radau": Scheme.IMPLICIT} | {
    n: at for at, n in enumerate(EXPLICIT)
}
STEPPERS |= {"RK45": Scheme.FIFTH, "DOP853": Scheme.EIGHTH, "Radau": Scheme.IMPLICIT}  # as SciPy calls them

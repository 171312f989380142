"""Steppers advance the differential equations between jumps. See `step.py`."""

from saltus.kernels.ode.dop853 import DOP853
from saltus.kernels.ode.dopri5 import DOPRI5
from saltus.kernels.ode.switching import AUTOMATIC, EIGHTH, FIFTH, IMPLICIT, SERIES

EXPLICIT = {"dopri5": DOPRI5, "dop853": DOP853}  # FIFTH and EIGHTH come first
TABLEAUS = list(EXPLICIT.values())
STEPPERS = {"auto": AUTOMATIC, "taylor": SERIES, "radau": IMPLICIT} | {n: at for at, n in enumerate(EXPLICIT)}
STEPPERS |= {"RK45": FIFTH, "DOP853": EIGHTH, "Radau": IMPLICIT}  # as SciPy calls them

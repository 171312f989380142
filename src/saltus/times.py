"""Time is a plain number, in the model's own unit."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from saltus.errors import ModelError

_CALENDAR = np.timedelta64, np.datetime64, timedelta, date


def refuse_calendar_time(value: Any, what: str) -> None:
    """Refuse a date or a duration. NumPy's durations pass for integers, whatever their unit."""
    if isinstance(value, _CALENDAR):
        raise ModelError(
            f"{what} has {value!r}, but times are plain numbers in the model's unit. For a model in days, "
            'give duration / np.timedelta64(1, "D"), where the duration of a date is date - start.'
        )

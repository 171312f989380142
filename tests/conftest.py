import random
import signal
from types import SimpleNamespace

import pytest

from saltus.simulation import options

# A background job inherits "ignore", and the tests that interrupt an endless run would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _repeatable_seeds(monkeypatch):
    """A run without a seed gets a new one each time, but the same ones whenever its test runs."""
    monkeypatch.setattr(options, "secrets", SimpleNamespace(randbelow=random.Random(0).randrange))

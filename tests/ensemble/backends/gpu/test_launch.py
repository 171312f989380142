import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_on_the_simulator():
    pytest.importorskip("numba_cuda")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", Path(__file__).with_name("simulated.py")],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr

"""The kernels index without checks, so their tests run once more with the checks on."""

import os
import subprocess
import sys
from pathlib import Path

FILES = ("blindness", "conditions", "counting", "network", "rollups", "tree", "wrong_input")


def test_no_kernel_reaches_outside_an_array():
    files = [str(Path(__file__).with_name(f"test_{name}.py")) for name in FILES]
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *files]
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    result = subprocess.run(command, env=checked, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-4000:]

import shutil
import subprocess
import sys
from pathlib import Path

import motewatch

CALLER = """
from motewatch.callee import answer
from motewatch.stream.compiling import jit

@jit()
def ask():
    return answer()

print(ask(), len(ask.stats.cache_hits))
"""
CALLEE = """
from motewatch.stream.compiling import jit

@jit(inline=True)
def answer():
    return {}
"""


def test_a_kernel_is_cached_until_an_upgrade_changes_what_it_calls(tmp_path):
    library, cached = tmp_path / "motewatch", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(motewatch.__file__).parent, library, ignore=cached)
    (library / "caller.py").write_text(CALLER)

    def run(answer):
        (library / "callee.py").write_text(CALLEE.format(answer))
        command = [sys.executable, "-B", "-m", "motewatch.caller"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert run(1) == ["1", "0"]
    assert run(1) == ["1", "1"]
    assert run(2) == ["2", "0"]
    assert len(list(library.rglob("*.nbi"))) == 1  # the old version's cache is gone

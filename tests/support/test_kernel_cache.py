"""Compiled kernels on disk: never stale, and never needed."""

import ast
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import rbm_pgm as rp
from rbm_pgm._compiled.jit import sources_of

PACKAGE = Path(rp.__file__).parent
PROGRAM = """
from rbm_pgm.trial.kernel import scaled
print(scaled(2.0), len(scaled.stats.cache_hits))
"""
MODULES = {
    "constant": "FACTOR = 3.0",
    "helper": """
from rbm_pgm._compiled.jit import inlined
from rbm_pgm.trial.constant import FACTOR
times = inlined(lambda x: x * FACTOR)
""",
    "kernel": """
from rbm_pgm._compiled.jit import kernel
from rbm_pgm.trial.helper import times
@kernel
def scaled(x):
    return times(x)
""",
}


def test_an_edit_two_imports_away_or_a_damaged_file_costs_only_a_compilation(tmp_path):
    trial = tmp_path / "rbm_pgm" / "trial"
    shutil.copytree(PACKAGE, trial.parent, ignore=shutil.ignore_patterns("__pycache__"))
    trial.mkdir()
    for name, source in MODULES.items():
        (trial / f"{name}.py").write_text(source)

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert [run(), run()] == ["6.0 0", "6.0 1"]
    (trial / "constant.py").write_text("FACTOR = 5.0")
    assert run() == "10.0 0"
    (stored,) = tmp_path.rglob("*.nbc")
    damaged = bytearray(stored.read_bytes())
    damaged[len(damaged) // 3] ^= 0x40
    stored.write_bytes(damaged)
    assert [run(), run()] == ["10.0 0", "10.0 1"]


def test_the_cache_sees_every_import_of_every_kernel():
    """It reads imports by a pattern, which Python's own parser checks here."""
    kernels = [p for p in PACKAGE.rglob("*.py") if "@kernel" in p.read_text(encoding="utf-8")]
    assert len(kernels) > 4
    for kernel in kernels:
        sources = sources_of(kernel)
        for node in (n for path in sources for n in ast.walk(ast.parse(path.read_bytes()))):
            if isinstance(node, ast.Import):
                assert not any(name.name.startswith("rbm_pgm.") for name in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0
                if node.module.startswith("rbm_pgm."):
                    assert Path(import_module(node.module).__file__) in sources

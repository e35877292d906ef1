import subprocess
import sys
from pathlib import Path

ON_A_BARE_HOST = """
import runpy, sys
missing = "duckdb filelock gymnasium onnx onnxruntime polars prefect pyarrow scipy stable_baselines3 yaml"
sys.modules.update(dict.fromkeys(missing.split()))
runpy.run_module("tests.benchmarks.speed", run_name="__main__")
"""


def test_the_speed_benchmark_runs_on_a_bare_pytorch_host():
    command = [sys.executable, "-c", ON_A_BARE_HOST, "--tiny"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for expected in ("## Environment", "## Fitting", "| deers | 256 |", "| dear | 256 |", "there is no peer"):
        assert expected in done.stdout

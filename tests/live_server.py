"""The HTTP service in a process of its own, on a free loopback port."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

SERVE = """
import pathlib, sys
from slatewise.components.serving.server import serve
serve(pathlib.Path(sys.argv[1]), port=0)
"""


@contextmanager
def live_server(workdir, program=SERVE):
    """Yields the process and its port."""
    with subprocess.Popen(
        [sys.executable, "-c", program, workdir], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            line = process.stderr.readline()
            address = re.search(r"http://127\.0\.0\.1:(\d+)", line)
            assert address, line + process.stderr.read()
            yield process, int(address[1])
        finally:
            process.kill()


def logged(workdir, kind="*"):
    """The events that servers wrote."""
    files = sorted(workdir.glob(f"served/{kind}-*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]

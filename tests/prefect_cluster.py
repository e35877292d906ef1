"""A real Prefect server and workers on loopback, started by the commands in docs/operations.md."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
from projects import wait_for

OPERATIONS = (Path(__file__).parents[1] / "docs" / "operations.md").read_text()
DOCUMENTED = [
    line for block in re.findall(r"```sh\n(.*?)```", OPERATIONS, re.S) for line in block.splitlines()
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answer(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).json()


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.ports = {"4200": str(free_port()), "8000": str(free_port())}
        self.env = os.environ | dict(setting.split("=") for setting in self.words("export")[1:])
        self.env |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PREFECT_HOME": str(folder),
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "PREFECT_WORKER_PREFETCH_SECONDS": "1",
        }
        self.url = self.env["PREFECT_API_URL"]
        self.api = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def words(self, start):
        """The documented command that starts so, on this cluster's ports."""
        (line,) = [line for line in DOCUMENTED if line.startswith(start)]
        return shlex.split(re.sub("4200|8000", lambda port: self.ports[port[0]], line.removesuffix("&")))

    def background(self, start, cwd=None):
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                self.words(start),
                cwd=cwd or self.folder,
                env=self.env,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def run(self, start, cwd):
        process = self.background(start, cwd)
        assert process.wait(300) == 0, process.log.read_text()
        return process.log.read_text()

    def kill(self, process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def find(self, kind, **filters):
        return self.api.post(f"/{kind}/filter", json=filters).raise_for_status().json()

    def flow_runs(self, flow, deployment):
        """Those that an event or a person started, oldest first."""
        runs = self.find(
            "flow_runs", flows={"name": {"any_": [flow]}}, deployments={"name": {"any_": [deployment]}}
        )
        return sorted((run for run in runs if not run["auto_scheduled"]), key=lambda run: run["created"])

    def event(self, kind, name):
        """Wait for the event, and return its payload."""
        wanted = {"event": {"name": [f"slatewise.{kind}"]}, "resource": {"id": [f"slatewise.{name}"]}}
        return wait_for(lambda: self.find("events", filter=wanted)["events"], 30, pause=0.5)[0]["payload"]

    def __enter__(self):
        server = self.background("prefect server start")
        wait_for(lambda: server.poll() is not None or answer(f"{self.url}/health"), pause=0.5)
        assert server.poll() is None, server.log.read_text()
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            if process.poll() is None:
                self.kill(process)
        self.api.close()

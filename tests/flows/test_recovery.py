"""The command with no server configured. `tests/benchmarks/recovery.py` is the long form."""

import os
import signal
import sqlite3
from contextlib import closing

from projects import group_is_gone, result, start, wait_for, write_project

from slatewise.components.registry import Registry
from slatewise.data_contracts.summary import Summary


def test_after_ctrl_c_and_kill_the_next_run_gives_the_uninterrupted_result(tmp_path, first_run):
    """The first run was in one process and this one is in a pool, so one seed also gives one result."""
    write_project(tmp_path)

    def run_until(pattern):
        process = start("run", "slatewise.yaml", "--json", cwd=tmp_path)
        wait_for(lambda: process.poll() is not None or list(tmp_path.glob(f"artifacts/stages/{pattern}")))
        assert process.poll() is None, process.communicate()
        return process

    interrupted = run_until("simulator.*/*.partial")
    os.killpg(interrupted.pid, signal.SIGINT)
    output, errors = interrupted.communicate(timeout=60)
    assert (interrupted.returncode, output) == (1, "")
    assert errors.splitlines()[-1].startswith("Interrupted") and "Traceback" not in errors

    killed = run_until("train.deers/*")
    killed.kill()  # the command alone: its workers and its server must follow by themselves
    killed.communicate(timeout=60)
    wait_for(lambda: group_is_gone(killed.pid) and group_is_gone(interrupted.pid), pause=0.2)
    assert Registry(tmp_path / "artifacts").status().champion is None

    finished = start("run", "slatewise.yaml", "--json", cwd=tmp_path)
    output, errors = finished.communicate(timeout=300)
    assert finished.returncode == 0, errors
    summary = Summary.model_validate_json(output)
    assert result(summary) == result(first_run)
    assert "train.myopic" in summary.reused

    with closing(sqlite3.connect(f"{os.environ['PREFECT_HOME']}/prefect.db")) as records:
        tasks = records.execute(
            "SELECT task_run.name, task_run.state_type FROM task_run "
            "JOIN flow_run ON flow_run.id = flow_run_id "
            "WHERE flow_run.state_type = 'COMPLETED' AND parameters LIKE ?",
            [f"%{tmp_path}%"],
        )
        assert dict(tasks) == dict.fromkeys(summary.seconds, "COMPLETED")

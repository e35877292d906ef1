import subprocess
import sys
from types import SimpleNamespace

import pytest
from projects import WORLD, start

from slatewise.components.agents import AGENTS
from slatewise.components.worlds import write_log
from slatewise.flows.cli import main
from slatewise.flows.pipeline import run_pipeline
from slatewise.flows.project import Order

LOGS = {
    "good.csv": "user_id,item_id,timestamp,feedback\nu1,i1,2026-01-01 10:00:00,click\n",
    "no_item.csv": "user_id,timestamp,feedback\nu1,2026-01-01 10:00:00,click\n",
    "empty.csv": "user_id,item_id,timestamp,feedback\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in LOGS.items():
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("logs: {path: no_item.csv}", ["no_item.csv", "item_id", "columns"]),
        ("logs: {path: empty.csv}", ["empty.csv", "no rows"]),
        ("logs: {path: good.csv}\nrewrds: {click: 1}", ["rewrds", "Did you mean `rewards`"]),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_the_fix(tmp_path, capsys, monkeypatch, config, words):
    """Without Prefect, which takes seconds to start. `test_cluster.py` takes bad data through it."""
    monkeypatch.setattr(
        "slatewise.flows.commands.run.execute", lambda order: run_pipeline(order.config, order.workdir)
    )
    (tmp_path / "slatewise.yaml").write_text(config)
    assert main(["run", "slatewise.yaml", "--json"]) == 2
    output, errors = capsys.readouterr()
    assert output == "" and all(word in errors for word in words), errors


def test_a_setting_that_a_worker_process_refuses_exits_2_too(tmp_path):
    (tmp_path / "slatewise.yaml").write_text("logs: {path: good.csv}\ntraining: {deers: {stepz: 1}}")
    process = start(
        "run", "slatewise.yaml", "--json", cwd=tmp_path, env={"PREFECT_HOME": str(tmp_path / "prefect")}
    )
    output, errors = process.communicate(timeout=300)
    assert (process.returncode, output) == (2, "")
    assert "stepz" in errors and "Did you mean `steps`" in errors and "Traceback" not in errors, errors


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("rollback", "no working folder"),
        ("promote v1", "no working folder"),
        ("erase u1", "not a working folder"),
        ("export out", "no champion"),
        ("run missing.yaml", "missing.yaml"),
        ("init good.csv --output good.csv", "exists already"),
        ("notify good.csv", "needs a Prefect server"),
    ],
)
def test_a_command_that_cannot_work_says_why(command, cause, capsys):
    assert main(command.split()) == 2
    assert cause in capsys.readouterr().err


def test_init_writes_a_config_that_loads(tmp_path, capsys):
    write_log(WORLD, tmp_path / "log.parquet", 50, seed=0)
    assert main(["init", "log.parquet"]) == 0
    assert "Next: slatewise run slatewise.yaml" in capsys.readouterr().out
    assert Order.read("slatewise.yaml", tmp_path).config.logs.path == [str(tmp_path / "log.parquet")]


@pytest.mark.parametrize(
    ("columns", "last", "unable"),
    [
        ("surface,sponsored,revenue", "home,0,", ["deepchain and ma_rdpg", "ram and dear"]),
        ("surface,sponsored,revenue", "cart,0,", ["ram and dear"]),
        ("surface,sponsored,other", "cart,1,0.2", ["ram and dear"]),
        ("surface,sponsored,revenue", "home,1,0.2", ["deepchain and ma_rdpg"]),
    ],
)
def test_init_says_which_agents_the_log_cannot_support(tmp_path, capsys, monkeypatch, columns, last, unable):
    monkeypatch.setattr("slatewise.components.ingest.proposal.survey.SAMPLE_ROWS", 2)
    rows = "".join(f"u1,i1,2026-01-01 10:00:00,click,{cells}\n" for cells in ["home,0,"] * 3 + [last])
    (tmp_path / "log.csv").write_text(f"user_id,item_id,timestamp,feedback,{columns}\n{rows}")
    assert main(["init", "log.csv"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(" would need")[0] for line in lines if "would need" in line] == unable
    (able,) = [line for line in lines if line.startswith("Agents that can train")]
    space = SimpleNamespace(several_scenarios="cart" in last, revenue="revenue" in columns and "0.2" in last)
    assert able.endswith(f": {', '.join(name for name, agent in AGENTS.items() if not agent.unfit(space))}.")


def test_the_demo_keeps_away_from_a_real_champion(tmp_path, capsys):
    Order.read("good.csv", tmp_path / "real").remember()
    assert main(["demo", "--workdir", "real"]) == 2
    assert "your own logs" in capsys.readouterr().err


def test_status_imports_nothing_slow():
    program = "import sys; from slatewise.flows.cli import main; main(['status']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "no champion" in loaded
    assert not {"duckdb", "numpy", "onnxruntime", "prefect", "torch"} & set(loaded.split())

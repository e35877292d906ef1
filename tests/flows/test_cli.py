import subprocess
import sys

import pytest
from projects import SETTINGS, WORLD, start

from slatewise.components.worlds import write_log
from slatewise.data_contracts.config import Config
from slatewise.data_contracts.errors import InputError
from slatewise.flows import deployments, ui
from slatewise.flows.cli import main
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
        ("logs: {path: good.csv}\ntraining: {deers: {stepz: 1}}", ["stepz", "Did you mean `steps`"]),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_the_fix(tmp_path, config, words):
    (tmp_path / "slatewise.yaml").write_text(config)
    process = start("run", "slatewise.yaml", "--json", cwd=tmp_path)
    output, errors = process.communicate(timeout=300)
    assert (process.returncode, output) == (2, "")
    assert all(word in errors for word in words) and "Traceback" not in errors, errors


def test_sample_rows_reach_the_terminal_and_the_report_but_not_prefects_database(tmp_path):
    (tmp_path / "bad.csv").write_text(LOGS["good.csv"] + "u2,i1,private-cell,click\n")
    (tmp_path / "slatewise.yaml").write_text("logs: {path: bad.csv}")
    process = start("run", "slatewise.yaml", cwd=tmp_path, env={"PREFECT_HOME": str(tmp_path / "prefect")})
    _, errors = process.communicate(timeout=300)
    assert process.returncode == 2 and "private-cell" in errors, errors
    assert "private-cell" in next(tmp_path.rglob("report.html")).read_text()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "prefect").rglob("*") if path.is_file())
    assert b"were rejected" in stored and b"private-cell" not in stored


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
    monkeypatch.setattr("slatewise.components.ingest.survey.SAMPLE_ROWS", 2)
    rows = "".join(f"u1,i1,2026-01-01 10:00:00,click,{cells}\n" for cells in ["home,0,"] * 3 + [last])
    (tmp_path / "log.csv").write_text(f"user_id,item_id,timestamp,feedback,{columns}\n{rows}")
    assert main(["init", "log.csv"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(" would need")[0] for line in lines if "would need" in line] == unable
    (able,) = [line for line in lines if line.startswith("Agents that can train")]
    assert "myopic" in able and not any(names.split()[0] in able for names in unable)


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


def test_a_wrong_schedule_is_named(tmp_path):
    config = Config.model_validate(SETTINGS | {"orchestration": {"schedule": "nightly"}})
    with pytest.raises(InputError, match="cron line"):
        deployments.definition(Order(config, tmp_path))


def test_a_table_cell_cannot_hold_markup():
    cell = ui.markdown_table([["version"], ["<b>a|b</b>\n![x](y) www.example.com _z_"]]).splitlines()[-1]
    assert not set("<>[]()_\n") & set(cell) and cell.count("|") == 2 and "www." not in cell

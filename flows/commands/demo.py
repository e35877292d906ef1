"""`slatewise demo`: the pipeline on a world whose truth is known."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from slatewise.components.registry import Registry
from slatewise.components.workdir import lock, write_atomic
from slatewise.components.workdir.runs import run_folder
from slatewise.components.worlds import WORLDS, true_return, write_config, write_log
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.summary import SUMMARY_FILE, Summary
from slatewise.flows.commands.run import execute, show
from slatewise.flows.project import Order, Project
from slatewise.flows.workers import usable_cores

WORLD = WORLDS["marketplace"]
TEST_USERS = 1000


def demo(workdir: Path, as_json: bool) -> None:
    log = workdir / "marketplace" / "log.parquet"
    if Project.load(workdir).source and not log.exists():
        raise InputError(f"{workdir} holds runs on your own logs. Give the demo another --workdir.")
    order = Order.read(str(_write_inputs(log, workdir)), workdir)
    summary = _with_truth(execute(order), Registry(workdir))
    if as_json:
        print(summary.model_dump_json(indent=1))
        return
    show(summary, order)
    print("For your own logs: slatewise init YOUR_LOG")


def _write_inputs(log: Path, workdir: Path) -> Path:
    """Write the log once, so that a second demo reuses its stages. The config comes last."""
    config = log.with_name("slatewise.yaml")
    with lock(workdir, "demo"):
        if not config.exists():
            write_log(WORLD, log, WORLD.users, seed=0)
            write_config(WORLD, log)
    return config


def _with_truth(summary: Summary, registry: Registry) -> Summary:
    """Play each bundle, and the incumbent, with the same new users of the world."""
    candidates = summary.candidates or []
    incumbent = (
        registry.bundle(summary.incumbent) if summary.incumbent in registry.status().releases else None
    )
    bundles = [*(entry.bundle for entry in candidates if entry.bundle), incumbent]
    with ThreadPoolExecutor(usable_cores()) as pool:
        returns = pool.map(lambda bundle: true_return(WORLD, bundle, TEST_USERS, seed=1).interval, bundles)
        truth = dict(zip(bundles, returns, strict=True))
    played = [
        entry.model_copy(update={"true_return": entry.bundle and truth[entry.bundle]}) for entry in candidates
    ]
    summary = summary.model_copy(update={"candidates": played, "incumbent_true_return": truth[incumbent]})
    write_atomic(
        run_folder(registry.workdir, summary.run_id) / SUMMARY_FILE, summary.model_dump_json(indent=1)
    )
    return summary

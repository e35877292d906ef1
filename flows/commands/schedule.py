"""The commands that talk to a Prefect server."""

from pathlib import Path

from slatewise.flows import deployments, jobs
from slatewise.flows.commands.console import command_line
from slatewise.flows.project import Order, Project


def deploy(source: str | None, workdir: Path) -> None:
    order = _order(source, workdir)
    jobs.plan_agents(order.config)  # a wrong setting should fail now, not at night
    pools = deployments.deploy(order)
    settings = order.config.orchestration
    print(f"Deployed slatewise/{order.name}, which runs {order.source} in {order.workdir}.")
    if settings.schedule != deployments.NO_SCHEDULE:
        print(f"Schedule: {settings.schedule} ({settings.timezone})")
    print(f"When new logs arrive: {command_line('notify', workdir)}")
    print(f"To roll back: prefect deployment run slatewise-rollback/{order.name}")
    for pool in pools:
        print(f"Next: prefect worker start --pool {pool}")


def notify(source: str | None, workdir: Path) -> None:
    order = _order(source, workdir)
    deployments.notify(order)
    print(f"slatewise/{order.name} runs within {order.config.orchestration.debounce_seconds} seconds.")


def _order(source: str | None, workdir: Path) -> Order:
    return Order.read(source or Project.load(workdir).source or "slatewise.yaml", workdir)

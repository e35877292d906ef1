"""Filling in and applying `deploy/prefect.yaml`, and the event that triggers it."""

import subprocess
import sys
from contextlib import AbstractContextManager
from importlib.resources import files
from typing import Any

import yaml
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.events import Event
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.utilities.templating import apply_values
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from slatewise.components.workdir import write_atomic
from slatewise.data_contracts.errors import InputError
from slatewise.flows.flow import FLOW_NAME
from slatewise.flows.project import Order
from slatewise.flows.server import connection

NO_SCHEDULE = "never"


def definition(order: Order) -> dict[str, Any]:
    """The deployments for this config and working folder."""
    settings = order.config.orchestration
    values = settings.model_dump() | {
        "name": order.name,
        "config": order.source,
        "workdir": str(order.workdir),
    }
    if "{{" in order.source + str(order.workdir):
        raise InputError(
            "Prefect reads `{{` as a template. Rename the config or folder that has it in its path."
        )
    template = yaml.safe_load((files("slatewise.deploy") / "prefect.yaml").read_bytes())
    deployments = apply_values(template["deployments"], values)
    if settings.schedule == NO_SCHEDULE:
        deployments[0]["schedules"] = []
    else:
        try:
            CronSchedule(cron=settings.schedule, timezone=settings.timezone)
        except ValidationError as error:
            raise InputError(
                f"{order.source}: orchestration: {error.errors()[0]['msg']} "
                f"`schedule` is a cron line such as `0 3 * * *`, or `{NO_SCHEDULE}`; "
                "`timezone` is a name such as Europe/Berlin."
            ) from None
    return {**template, "deployments": [entry for entry in deployments if entry["work_pool"]["name"]]}


def deploy(order: Order) -> list[str]:
    """Create or update the deployments, and return their work pools, made as process pools if missing."""
    document = definition(order)
    pools = list(dict.fromkeys(entry["work_pool"]["name"] for entry in document["deployments"]))
    with _server() as client:
        _check_owner(client, order)
        for pool in pools:
            try:
                client.read_work_pool(pool)
            except ObjectNotFound:
                template = ProcessWorker.get_default_base_job_template()
                client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
    path = order.workdir / "prefect.yaml"
    write_atomic(path, yaml.safe_dump(document, sort_keys=False))
    command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all", "--prefect-file", str(path)]
    applied = subprocess.run(command, capture_output=True, text=True, check=False)
    if applied.returncode:
        raise RuntimeError(f"Prefect refused {path}:\n{applied.stdout}{applied.stderr}")
    order.remember()
    return pools


def notify(order: Order) -> None:
    """Send the event straight to the server, so that a failure to deliver it is an error."""
    event = Event.model_validate(
        {"event": "slatewise.logs-arrived", "resource": {"prefect.resource.id": f"slatewise.{order.name}"}}
    )
    with _server() as client:
        if _deployed_workdir(client, order.name) is None:
            raise InputError(
                f"The server has no deployment {FLOW_NAME}/{order.name}. Run `slatewise deploy`."
            )
        client.request("POST", "/events", json=[event.model_dump(mode="json")])


def _server() -> AbstractContextManager[SyncPrefectClient]:
    if not get_current_settings().api.url:
        raise InputError(
            "This needs a Prefect server. Run `prefect server start`, "
            "and set PREFECT_API_URL=http://127.0.0.1:4200/api."
        )
    return connection()


def _deployed_workdir(client: SyncPrefectClient, name: str) -> str | None:
    try:
        return str(client.read_deployment_by_name(f"{FLOW_NAME}/{name}").parameters.get("workdir"))
    except ObjectNotFound:
        return None


def _check_owner(client: SyncPrefectClient, order: Order) -> None:
    owner = _deployed_workdir(client, order.name)
    if owner not in (None, str(order.workdir)):
        raise InputError(
            f"The deployment {FLOW_NAME}/{order.name} already runs in {owner}. Give this one another "
            f"`orchestration.name`, or first run `prefect deployment delete {FLOW_NAME}/{order.name}`."
        )

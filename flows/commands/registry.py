"""The commands that show, change, copy and serve the champion."""

import os
from datetime import UTC
from pathlib import Path

from slatewise.components.registry import Registry, Status
from slatewise.data_contracts.config.learning import Device
from slatewise.data_contracts.config.operations import Layout
from slatewise.data_contracts.errors import InputError
from slatewise.flows import tables
from slatewise.flows.commands.console import command_line, print_table, short


def status(workdir: Path, as_json: bool) -> None:
    from slatewise.components.workdir.runs import latest_runs

    registry = Registry(workdir)
    state = registry.status()
    if as_json:
        print(state.model_dump_json(indent=1))
        return
    if state.releases:
        print_table(_versions(state))
    champion = registry.champion()
    print(f"Champion: {state.champion}, in {short(champion)}" if champion else f"{workdir} has no champion.")
    if state.paused:
        print(f"Promotion is paused after a rollback. To resume: {command_line('promote', workdir)}")
    if state.pending:
        print(f"{state.pending} passed the gate. To release it: {command_line('promote', workdir)}")
    for run in latest_runs(workdir, 1):
        print(f"Last run: {run.run_id}. {run.decision}")
        if run.report:
            print(f"Report: {short(run.report)}")


def promote(workdir: Path, version: str | None) -> None:
    from slatewise.flows.project import Project

    registry = _existing(workdir)
    # The canary setting applies to a new version; an older one has served already.
    is_new = version in (None, registry.status().pending)
    state = registry.promote(version, canary=Project.load(workdir).release.canary if is_new else 0)
    if state.canary:
        print(f"{state.canary.version} serves {state.canary.share:.0%} of users. Promote it again for all.")
    _announce(state, workdir)


def rollback(workdir: Path) -> None:
    state = _existing(workdir).rollback()
    print(f"Withdrew {state.withdrawn[-1]}. Promotion is paused until: {command_line('promote', workdir)}")
    _announce(state, workdir)


def export(workdir: Path, destination: str, layout: Layout) -> None:
    from slatewise.components.registry.delivery import deliver

    champion = Registry(workdir).require_champion()
    print(f"Exported {champion.name} to {deliver(champion, destination, layout)}")


def serve(
    workdir: Path, host: str, port: int, explore: float, log_folder: Path | None, device: Device
) -> None:
    from slatewise.components.serving import server

    token = os.environ.get("SLATEWISE_TOKEN")
    server.serve(
        workdir, host=host, port=port, explore=explore, log_folder=log_folder, token=token, device=device
    )


def _existing(workdir: Path) -> Registry:
    if not workdir.is_dir():
        raise InputError(f"There is no working folder at {workdir}. Name yours with --workdir.")
    return Registry(workdir)


def _announce(state: Status, workdir: Path) -> None:
    from slatewise.flows.release import deliver_champion

    print(f"The champion is {state.champion}.", flush=True)
    if place := deliver_champion(workdir):
        print(f"Exported to {place}")


def _versions(state: Status) -> tables.Rows:
    roles = dict.fromkeys(state.champions, "rollback target") | dict.fromkeys(state.withdrawn, "rolled back")
    if state.pending:
        roles[state.pending] = "waiting"
    if state.canary:
        roles[state.canary.version] = f"canary, {state.canary.share:.0%} of users"
    if state.champion:
        roles[state.champion] = "champion"
    return [
        ["version", "role", "published (UTC)", "estimated lift", "over"],
        *(
            [
                release.version,
                roles.get(release.version, ""),
                f"{release.published_at.astimezone(UTC):%Y-%m-%d %H:%M}",
                tables.lift(release.assessment.lift),
                release.incumbent,
            ]
            for release in reversed(state.releases.values())
        ),
    ]

"""The commands about the logs themselves."""

import shlex
from pathlib import Path

from slatewise.components.ingest import Proposal, erase_user, propose_config
from slatewise.components.workdir import write_atomic
from slatewise.components.workdir.runs import prune
from slatewise.data_contracts.errors import InputError
from slatewise.flows.commands.console import print_table
from slatewise.flows.commands.progress import TerminalWatcher
from slatewise.flows.pipeline import exclusive


def init(log: str, output: Path) -> None:
    if output.exists():
        raise InputError(f"{output} exists already. Move it away, or name another file with --output.")
    proposal = propose_config(log, output.absolute().parent)
    write_atomic(output, proposal.yaml)
    print_table(
        [["column", "taken from"], *([ours, str(theirs)] for ours, theirs in proposal.mapping.items())]
    )
    for note in proposal.notes:
        print(f"Note: {note}")
    _print_agents(proposal)
    for question in proposal.undecided:
        print(f"Undecided: {question}")
    print(f"Wrote {output}.{' Settle what is undecided there first.' if proposal.undecided else ''}")
    print(f"Next: slatewise run {shlex.quote(str(output))}")


def _print_agents(proposal: Proposal) -> None:
    """A forecast of each agent's `unfit`, which needs the trajectories."""
    from slatewise.components.agents import AGENTS

    unmet = {}
    if not proposal.has_scenarios:
        unmet["two or more scenarios"] = ["deepchain", "ma_rdpg"]
    if not proposal.has_ad_revenue:
        unmet["ad rows (`is_ad`) with `revenue`"] = ["ram", "dear"]
    able = [name for name in AGENTS if not any(name in agents for agents in unmet.values())]
    print(f"Agents that can train on it: {', '.join(able)}.")
    for need, agents in unmet.items():
        print(f"{' and '.join(agents)} would need {need}.")


def erase(user_id: str, workdir: Path) -> None:
    if not (workdir / "locks").is_dir():
        raise InputError(f"{workdir} is not a working folder. Name yours with --workdir.")
    with exclusive(workdir, TerminalWatcher()):
        rows = erase_user(user_id, workdir)
        prune(workdir, keep=0)  # reports quote rows
    print(
        f"Erased {rows:,} rows, and every stage and report. The user stays out, and the next run starts cold."
    )

"""The manual keeps up with the product. `test_cluster.py` runs the commands of docs/operations.md."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

from slatewise.data_contracts.config import Config
from slatewise.data_contracts.config.data import Events
from slatewise.data_contracts.config.load import load_config
from slatewise.data_contracts.summary import Candidate, Summary
from slatewise.flows.cli import parser

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S)


def settings(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from settings(field.annotation, f"{prefix}{name}.")
        else:
            yield name if prefix == "logs." and name in Events.model_fields else prefix + name, field.default


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_command_shown_is_accepted(page):
    for block in blocks(page, "(?:sh|bash|console)"):
        for command in re.findall(r"^(?:\$ )?(?:\S*/)?slatewise ([^&>|\n]*)", block, re.M):
            assert parser().parse_args(shlex.split(command, comments=True)).command


@pytest.mark.parametrize("page", ["configuration.md", "operations.md"])
def test_every_config_shown_is_valid(page):
    for block in blocks(page, "yaml"):
        assert Config.model_validate({"logs": {"path": "logs"}} | yaml.safe_load(block))


def test_the_reference_has_every_setting_and_its_default():
    for key, default in settings(Config):
        row = re.search(rf"^\|[^|]*`{key}`[^|]*\| ([^|]*) \|", PAGES["configuration.md"], re.M)
        assert row, f"docs/configuration.md lacks {key}"
        if type(default) in (int, float):
            assert float(row[1]) == default, key


def test_the_reference_has_every_key_of_the_summary():
    assert [
        key for key in (*Summary.model_fields, *Candidate.model_fields) if f"`{key}`" not in PAGES["cli.md"]
    ] == []


def test_the_kubernetes_files_match_the_product():
    folder = ROOT / "deploy" / "kubernetes"
    resources = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    objects = [entry for name in resources for entry in yaml.safe_load_all((folder / name).read_text())]
    pods = [entry["spec"]["template"]["spec"] for entry in objects if entry["kind"] == "Deployment"]
    commands = [
        container["command"]
        for pod in pods
        for container in pod["containers"] + pod.get("initContainers", [])
    ]
    ours = {parser().parse_args(command[1:]).command[1] for command in commands if command[0] == "slatewise"}
    assert ours == {"deploy", "serve"}
    orchestration = load_config(folder / "slatewise.yaml").orchestration
    pools = {command[command.index("--pool") + 1] for command in commands if "--pool" in command}
    assert pools == {orchestration.work_pool, orchestration.training_pool}

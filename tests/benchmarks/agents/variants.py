"""Agents with other settings, trained on the stages of a seed's ordinary run."""

from dataclasses import dataclass
from typing import Literal

from slatewise.components.workdir import write_atomic
from slatewise.components.worlds.policies import BundlePolicy
from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.config.load import load_config

from ..truth.records import Truth
from ..truth.retraining import Retraining
from ..truth.runs import Series

WORLD = "marketplace"


@dataclass(frozen=True)
class Variant:
    agent: str
    overrides: dict

    @property
    def settings(self):
        return ", ".join(f"{key}={str(value).lower()}" for key, value in self.overrides.items())

    @property
    def name(self):
        return f"{self.agent} {self.settings}"


ABLATIONS = {
    agent: Variant(agent, overrides)
    for agent, overrides in {
        "deers": {"skips": False},
        "deeppage": {"layout": False},
        "drn": {"beta": 0},
        "deepchain": {"cooperate": False},
        "ma_rdpg": {"cooperate": False},
        "ram": {"slot": 0},
        "dear": {"slot": 0},
    }.items()
}
JUDGED_PER_USER = {"drn"}  # against its ablation, since return visits add sessions and not reward to each
SWEEP = [
    *(Variant("ram", {"alpha": alpha}) for alpha in (0.1, 2, 8)),
    Variant("ram", {"rule": "top_n", "top": 3}),
    *(Variant("dear", {"alpha": alpha}) for alpha in (0, 0.5, 4)),
]


class VariantRun(Schema):
    format_version: Literal[1] = 1
    name: str
    truth: Truth


@dataclass(frozen=True)
class Trial:
    """Train, export and play one variant, with the users that the run's own candidates met."""

    series: Series
    variant: Variant

    @property
    def folder(self):
        return self.series.folder / "variants" / self.variant.name

    @property
    def record(self):
        return self.folder / "truth.json"

    def __call__(self):
        series, variant = self.series, self.variant
        retraining = Retraining(series.summary(0), load_config(series.folder / "slatewise.yaml"), self.folder)
        bundle = retraining.bundle(variant.name, retraining.plan(variant.agent, variant.overrides))
        truth = series.case.truth(BundlePolicy(bundle), series.seed)
        write_atomic(self.record, VariantRun(name=variant.name, truth=truth).model_dump_json(indent=1))
        print(f"Seed {series.seed}, {variant.name}: true return {truth.reward:.1f}", flush=True)

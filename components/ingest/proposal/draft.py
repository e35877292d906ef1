"""A proposal as it grows, and as the commented YAML that `slatewise init` writes."""

from dataclasses import dataclass, field
from typing import Any

import yaml

COMMENTS = {
    "logs": "The log of what was shown. Under `columns`, each pair is `ours: yours`.",
    "items": "The catalogue.",
    "users": "What is known about each user.",
    "rewards": "What each kind of feedback is worth to you. Of several on one impression, the last counts.",
}


@dataclass
class Proposal:
    document: dict[str, Any] = field(default_factory=dict)  # the config
    mapping: dict[str, str] = field(default_factory=dict)  # ours to theirs, feedback flags included
    notes: list[str] = field(default_factory=list)  # what was decided
    undecided: list[str] = field(default_factory=list)  # what the user must settle before a run
    unused: list[str] = field(default_factory=list)  # columns that could be features
    has_scenarios: bool = False  # two or more
    has_ad_revenue: bool = False

    @property
    def yaml(self) -> str:
        blocks = ["\n".join(f"# TO DECIDE: {' '.join(question.split())}" for question in self.undecided)]
        for key, value in self.document.items():
            text = yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True, default_flow_style=False)
            blocks.append(f"# {COMMENTS[key]}\n{text.rstrip()}")
        if self.unused:
            blocks.append(
                f"# Unused columns: {' '.join(', '.join(self.unused[:30]).split())}\n"
                "# Those that are known before a page is shown can be features. Outcomes must not be.\n"
                "# features: {item: [], user: [], context: []}"
            )
        return "\n\n".join(filter(None, blocks)) + "\n"

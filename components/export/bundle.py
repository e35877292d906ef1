"""The export stage."""

import hashlib
from pathlib import Path

from slatewise.components.agents.roster import load_agent
from slatewise.components.export.core import Core
from slatewise.components.export.graph import build_graph
from slatewise.components.export.parity import check_parity, code, sample_feeds
from slatewise.components.model.runtime import prepare
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.manifest import MANIFEST_FILE, POLICY_FILE, Manifest


def export_bundle(agent: Path, out: Path) -> Manifest:
    """Write `policy.onnx` and `manifest.json` to `out`, and raise unless they match the torch policy."""
    name, trained = load_agent(agent, prepare("cpu", 0, "export"))
    core = Core(trained).eval()
    space, log = core.space, core.space.log
    graph = build_graph(core, code(space, sample_feeds(space, 3, 11, 13, 2, 0.5))[0]).SerializeToString()
    digest = hashlib.sha256(graph).hexdigest()
    manifest = Manifest(
        version=f"{name}-{digest[:10]}",
        agent=name,
        sha256=digest,
        page_size=log.page_size,
        page_columns=log.page_columns,
        places_ads=trained.places_ads,
        repeats=log.repeats,
        session_gap_ms=log.session_gap_ms,
        rewards=log.rewards,
        scenarios=log.scenarios[1:],
        context_text=list(log.context_features.text),
        context_numbers=log.context_features.numbers,
        item_ids=space.item_ids[1:],
    )
    (out / POLICY_FILE).write_bytes(graph)
    (out / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
    check_parity(core, Bundle(out))
    return manifest

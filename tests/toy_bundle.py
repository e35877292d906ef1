"""A hand-built bundle with the real tensors, and a gate report to publish it with.

Its page is the first `size` candidates, or else the start of its catalogue. The first ad goes in slot 1.
"""

import hashlib

from onnx import parser

from slatewise.data_contracts.manifest import MANIFEST_FILE, POLICY_FILE, Manifest
from slatewise.data_contracts.results import Assessment, GateReport, Interval

CATALOGUE = ["i1", "i2", "i3", "i4"]

GRAPH = """
<ir_version: 10, opset_import: ["": 20], doc_string: "%s">
toy (string[b, h] history_item, string[b, h] history_category, string[b, h] history_feedback,
     string[b, h] history_scenario, int64[b, h] history_page, int64[b, h] history_slot,
     int64[b, h] history_time, int64[b, h] history_is_ad, float[b, m] memory, string[l, c] candidate_item,
     string[l, c] candidate_category, string[b, e] exclude, string[b, a] ad_item, float[b, a] ad_bid,
     string[b] scenario, string[b, t] context_text, float[b, n] context_numbers, int64[b] time,
     float[b] explore, float[b, s, 2] random, float[b, 2] ad_random)
  => (string[b, s] items, float[b, s] propensities, string[b] ad, int64[b] ad_slot, float[b] ad_propensity,
      float[b, m] next_memory)
<string[1, 4] catalogue = {"i1", "i2", "i3", "i4"}, string[1, 1] blank = {""},
 int64[1] zero = {0}, int64[1] one = {1}, int64 first = {0}, float certain = {1}> {
    page = Shape<end = 2>(random)
    size = Shape<start = 1, end = 2>(random)
    batch = Shape<end = 1>(random)
    offered = Shape<start = 1>(candidate_item)
    absent = Equal(offered, zero)
    copies = Cast<to = 7>(absent)
    repeats = Concat<axis = 0>(batch, copies)
    fallback = Tile(catalogue, repeats)
    padding = Expand(blank, page)
    rows = Concat<axis = 0>(batch, one)
    named = Expand(candidate_item, rows)
    queue = Concat<axis = 1>(named, fallback, padding)
    items = Slice(queue, zero, size, one)
    chance = Sub(certain, explore)
    column = Unsqueeze(chance, one)
    propensities = Expand(column, page)
    ads = Concat<axis = 1>(ad_item, padding)
    ad = Gather<axis = 1>(ads, first)
    ad_slot = Expand(one, batch)
    ad_propensity = Mul(chance, chance)
    next_memory = Identity(memory)
}
"""


def toy_bundle(parent, name="toy", **changes):
    graph = parser.parse_model(GRAPH % name).SerializeToString()
    digest = hashlib.sha256(graph).hexdigest()
    fields = {
        "version": name,
        "agent": "myopic",
        "sha256": digest,
        "page_size": 3,
        "page_columns": 1,
        "places_ads": True,
        "repeats": "allow",
        "session_gap_ms": 1_800_000,
        "rewards": {"skip": 0, "click": 1},
        "scenarios": ["home"],
        "context_text": ["device"],
        "context_numbers": ["age"],
        "item_ids": CATALOGUE,
    }
    folder = parent / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / POLICY_FILE).write_bytes(graph)
    (folder / MANIFEST_FILE).write_text(Manifest(**fields | changes).model_dump_json())
    return folder


def interval(value, margin=0.05):
    return Interval(value=value, low=value - margin, high=value + margin)


def passing_gate(version, incumbent="logging"):
    assessment = Assessment(
        name="myopic",
        version=version,
        verdict="pass",
        reason="It earns more.",
        lift=interval(0.1),
        estimate=interval(2.2),
    )
    return GateReport(
        unit="reward per session",
        incumbent=incumbent,
        incumbent_estimate=interval(2.0),
        candidates=[assessment],
        winner="myopic",
    )


def publish(registry, name, incumbent="logging", **options):
    bundle = toy_bundle(registry.workdir / "exports", name)
    return registry.publish(bundle, passing_gate(name, incumbent), run_id=f"run-{name}", **options)

import re
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markupsafe import escape
from playwright.sync_api import sync_playwright
from toy_bundle import CATALOGUE, interval, passing_gate, toy_bundle

from slatewise.components.registry import Registry
from slatewise.components.report import write_report
from slatewise.components.report.charts import Axis
from slatewise.data_contracts import results
from slatewise.data_contracts.ingested import VALIDATION_FILE, DataCheck, RejectedRow, ValidationReport
from slatewise.data_contracts.summary import Candidate, Change, Outcome, RowCounts, Summary
from slatewise.data_contracts.trajectories import Features, LogSpec, Trajectories

SOURCES = ("id", "title", "category", "version", "note", "check", "file", "cell", "error", "scenario")
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]


def markup(source):
    return f'"><u class="injected">{source}</u><img src="x">'


def trajectories(folder):
    spec = LogSpec(
        rewards={"skip": 0, "click": 1},
        page_size=3,
        repeats="allow",
        session_gap_ms=1_800_000,
        categories=["", "shoes", markup("category")],
        scenarios=["", "home"],
        policy_versions=[""],
        item_features=Features(text={"title": ["", markup("title")]}),
    )
    arrays = {name: np.zeros(1, int) for name in Trajectories.array_names()} | {
        "row_item": np.array([5, 5, 1, 2, 3, 4, 6, 6, 6]),
        "row_is_ad": np.arange(9) >= 6,
        "row_bid": np.array([np.nan] * 7 + [0.2, 0.4]),
        "page_time": np.array([1_772_366_400_000]),
        "item_categories": np.array([[0], [1], [1], [2], [2], [1], [1]]),
        "item_text": np.array([[0], [0], [1], [0], [0], [0], [0]]),
    }
    Trajectories(spec, ["", *CATALOGUE, markup("id"), "banner"], **arrays).save(folder)
    return folder


def finished_run(workdir):
    """A summary with every part that a report shows, and markup wherever users' text can appear."""

    def stage(name, file, findings):
        folder = workdir / "stages" / name / "0123abcd"
        folder.mkdir(parents=True)
        (folder / file).write_text(findings.model_dump_json())
        return {name: folder}

    gate, estimate = passing_gate("toy"), interval(0.2)
    evidence = {
        "versus": {"logging": interval(0.1)},
        "parts": {"feedback": 1.86, "revenue": 0.34},
        "pages": 3.25,
        "unsupported_share": 0.02,
        "guardrails": [results.Check(name="coverage", passed=True, detail="It shows 80% of the items.")],
        "ranking": results.Ranking(ndcg=estimate, hit_rate=estimate, cutoff=10),
        "off_policy": results.OffPolicy(
            propensities="logged",
            effective_samples=1234.5,
            **dict.fromkeys(("logged", "ips", "snips", "doubly_robust"), estimate),
        ),
    }
    sessions = results.SessionProfile(
        reward=2.0,
        pages=3.1,
        reward_by_page=[0.9, 0.7, 0.4],
        scenarios={"home": 0.625, markup("scenario"): 0.375},
    )
    gate = gate.model_copy(
        update={
            "candidates": [gate.candidates[0].model_copy(update=evidence)],
            "incumbent_parts": {"feedback": 2.0},
            "real_sessions": sessions,
            "simulated_sessions": sessions,
        }
    )
    curve = [(0, 0.7), (50, 0.6), (100, 0.55)]
    simulator = results.SimulatorReport(
        auc=0.7421,
        log_loss=0.5,
        calibration_error=0.01,
        calibration=[(0.1, 0.12), (0.5, 0.48)],
        curve=curve,
        heads=[
            results.HeadReport(name=name, metric="log loss", loss=loss, constant=0.613, count=900)
            for name, loss in (("leaving", 0.581), ("ad_click", 0.62))
        ],
        device="cpu",
    )
    training = results.TrainingReport(
        name="myopic", status="trained", metric="loss", curve=curve, chosen_step=50
    )
    checks = [DataCheck(name="bot", passed=False, detail=markup("check"), stops=False)]
    bundle = toy_bundle(workdir)
    Registry(workdir).publish(bundle, gate, run_id="r1")
    return Summary(
        run_id="r1",
        rows=RowCounts(read=12_000, accepted=11_990, duplicate=9, rejected=1),
        notes=[markup("note")],
        candidates=[
            Candidate(name="deers", status="failed", reason=markup("error")),
            *(Candidate(name=name, status="skipped", reason="No clue.") for name in ("drn", "deepchain")),
            Candidate(name="myopic", status="trained", bundle=bundle, verdict="pass", lift=0.1),
        ],
        observed=[
            Outcome(version=markup("version"), users=40, sessions=90, reward=estimate, predicted=estimate),
            Outcome(version="toy", users=40, sessions=90, reward=estimate, predicted=interval(2.2)),
        ],
        decision="myopic beat the policy that wrote the log.",
        promoted="myopic",
        changes=[Change(kind="promoted", version="toy")],
        stages=stage(
            "validate", VALIDATION_FILE, ValidationReport(checks=checks, day_rows=900, day_positives=90)
        )
        | {"trajectories": trajectories(workdir / "trajectories")}
        | stage("simulator.train", results.SIMULATOR_FILE, simulator)
        | stage("train.myopic", results.TRAINING_FILE, training)
        | stage("gate", results.GATE_FILE, gate),
    )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("work")
    rejected = [RejectedRow(file=markup("file"), line=17, reason="not a time", value=markup("cell"))]
    write_report(finished_run(workdir), workdir, workdir / "report.html", rejected)
    return workdir / "report.html"


def test_the_report_shows_every_finding(report):
    html = report.read_text(encoding="utf-8")
    assert re.findall('<section id="(.*?)"', html) == (
        ["candidates", "objective", "observed", "data", "simulator", "curves", "examples", "lineage"]
    )
    for text in (
        "myopic is the new champion",
        "+5.0% to +15.0%",
        "11,990",
        "0.742",
        "A new user",
        "<td>1.86</td><td>0.34</td>",
        "<td>2</td><td>0</td>",
        "<td>3.25</td>",
        "0.581",
        "62.5%",
        "<b>drn, deepchain</b>",
        "0123abcd",
    ):
        assert text in html
    assert html.count("<svg") == 4
    assert html.count("No clue.") == html.count("no better") == 1
    assert html.count("banner") == html.count(">ad</span>") == html.count('class="example"')
    assert html.count("too high") == html.count("The champion earned clearly less") == 1


@pytest.mark.parametrize(
    ("flag", "hidden"),
    [
        ("positives_only", ["AUC", "0.742", "calibration error", "rate of positive feedback"]),
        (
            "fidelity_failed",
            ["+10.0%", "own estimate", "Estimated", "Gain", "These gains", "1.86", 'class="bar"'],
        ),
    ],
)
def test_figures_that_would_mislead_are_left_out(tmp_path, report, flag, hidden):
    write_report(finished_run(tmp_path).model_copy(update={flag: True}), tmp_path, tmp_path / "report.html")
    html, full = (path.read_text(encoding="utf-8") for path in (tmp_path / "report.html", report))
    assert [text for text in hidden if text in html or text not in full] == []
    assert '<span class="badge">pass</span>' in html and escape(markup("error")) in html


def test_markup_is_escaped(report):
    html = report.read_text(encoding="utf-8")
    assert "<u " not in html
    assert [source for source in SOURCES if escape(markup(source)) not in html] == []


@pytest.mark.parametrize(
    ("kinds", "fields", "headline"),
    [
        ([], {}, "myopic is the champion"),
        ([], {"promoted": None}, "No new champion"),
        (["promoted", "canary"], {}, "toy is on trial as a canary"),
        (["waiting"], {"promoted": None}, "toy waits for promotion"),
        (["rolled-back"], {"promoted": None}, "The canary toy was rolled back"),
        ([], {"promoted": None, "candidates": None, "stages": {}}, "The run stopped before the gate"),
    ],
)
def test_the_headline_follows_the_outcome(tmp_path, kinds, fields, headline):
    fields = {"changes": [Change(kind=kind, version="toy") for kind in kinds], **fields}
    write_report(finished_run(tmp_path).model_copy(update=fields), tmp_path, tmp_path / "report.html")
    assert f"<h1>{headline}</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")


@settings(derandomize=True)
@given(st.lists(st.integers(-(10**15), 10**15).map(lambda value: value / 1e6), min_size=1), st.booleans())
def test_an_axis_covers_its_values_with_few_ticks(values, whole):
    axis = Axis.spanning(values, whole=whole)
    assert 2 <= len(axis.ticks) <= 6
    assert axis.ticks[0] - 1e-6 <= min(values) and max(values) <= axis.ticks[-1] + 1e-6


def test_in_a_browser_it_fits_the_screen_logs_no_error_and_requests_nothing(report):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    problems, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(offline=True)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        page.get_by_text("Evidence for toy").click()
        assert page.get_by_text("doubly robust").is_visible()
        for width in (360, 1400):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".injected, img").count() == 0
        assert all(markup(source) in page.inner_text("body") for source in SOURCES)
        browser.close()
    assert (problems, requests) == ([], [report.as_uri()])

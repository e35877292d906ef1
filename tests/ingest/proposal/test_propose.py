import pytest
from desk import SHARED, START, needs_real_logs

from slatewise.components.ingest import ingest, propose_config, resolve_config
from slatewise.data_contracts.config.load import load_config


def test_the_proposed_config_reads_the_log_and_says_what_it_decided(desk):
    for day in (1, 2):
        lines = "Report\ncustomerId;SKU;event_time;is_clicked;purchased;device\n"
        lines += f"u;a;{START + day};1;{day - 1};tv\n"
        desk.write(f"export/shown-2026-01-0{day}.csv", lines)
    desk.write("export/catalogue.csv", "sku,genres\na,x|y\n")
    proposal = propose_config(desk.folder / "export", desk.folder)
    assert not proposal.undecided
    assert proposal.unused == ["device"]
    assert "customerId as user_id" in " ".join(proposal.notes)
    assert "path: export/shown-*.csv" in proposal.yaml

    desk.config = load_config(desk.write("slatewise.yaml", proposal.yaml))
    desk.ingested = ingest(desk.config, desk.workdir)
    assert desk.select("t, feedback") == [(1, "click"), (2, "purchase")]
    assert desk.trajectories().spec.categories == ["", "x", "y"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "behaviors.tsv",
            "1\tU1\t1/1/2026 12:00:05 AM\tN9\tN1-0 N2-1\n",
            [("N1", 5, "skip"), ("N2", 5, "click")],
        ),
        (
            "events.csv",
            f"timestamp,visitorid,event,itemid,transactionid\n{START}000,1,addtocart,7,\n",
            [("7", 0, "cart")],
        ),
        (
            "raw_sample.csv",
            f"user,time_stamp,adgroup_id,pid,nonclk,clk\n1,{START},7,p,1,0\n",
            [("7", 0, "skip")],
        ),
        ("ml.inter", f"user_id:token\titem_id:token\ttimestamp:float\n1\t7\t{START}\n", [("7", 0, "click")]),
    ],
    ids=["mind", "retailrocket", "taobao", "recbole"],
)
def test_public_formats_are_recognised(desk, name, content, expected):
    config, notes = resolve_config(desk.write(f"data/{name}", content).parent)
    desk.ingested = ingest(config, desk.workdir)
    assert desk.select("item_id, t, feedback") == expected
    assert "preset" in notes[0]


@needs_real_logs
@pytest.mark.parametrize(
    ("path", "read", "rewarded"),
    [
        ("kuairand", 228_329, 101_148),
        ("ranklens/events.jsonl.gz", 235_200, 46_125),
        ("open_bandit/random/all", 10_000, 38),
        ("otto", 862, 862),
    ],
)
def test_the_publishers_files(desk, path, read, rewarded):
    desk.ingested = ingest(resolve_config(SHARED / path)[0], desk.workdir)
    assert (desk.ingested.rows.read, desk.ingested.rows.rejected) == (read, 0)
    assert desk.select("count(*) FILTER (feedback NOT IN ('skip', 'hate'))") == [(rewarded,)]

import bz2
import gzip
import json

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from desk import HEADER, START, row

from slatewise.components.ingest import staging
from slatewise.data_contracts.errors import InputError

CLEAN = HEADER + "007,café,2026-01-01 00:00:00,click\n1234567890123456789,b,2026-01-01 00:01:00,skip\n"
EXPECTED = [("007", "café", 0, "click"), ("1234567890123456789", "b", 60, "skip")]
COLUMNS = "user_id, item_id, t, feedback"
RECORDS = [row("007", "café", 0, "click"), row(1234567890123456789, "b", 60)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.tsv", CLEAN.replace(",", "\t")),
        ("LOG.CSV", "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n")),
        ("log.csv", "Weekly export,,,\n\n" + CLEAN.replace("\n1", "\n,,,\n\n1") + "\n\n"),
        (
            "log.csv",
            CLEAN.replace(HEADER, "User ID, ItemId, TIMESTAMP, Feedback\n").replace("click", " Click "),
        ),
        ("log.csv", CLEAN.replace("\n", ",\n")),
        ("log.csv", '"A title\non two lines"\n' + CLEAN),
        ("log.csv", CLEAN.replace("\n", "\r\n", 2).rstrip()),
        ("log.csv.gz", gzip.compress(CLEAN.encode())),
        ("log.csv.bz2", bz2.compress(CLEAN.encode())),
        ("log.jsonl", "\ufeff" + LINES.replace("user_id", "User_ID", 1) + "\n"),
        ("log.json", json.dumps(RECORDS, indent=2)),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(desk, name, content):
    assert desk.read(content, COLUMNS, name) == EXPECTED
    assert desk.ingested.rows.read == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(desk, encoding):
    with pytest.raises(InputError, match=r"logs\.encoding"):
        desk.read(CLEAN.encode(encoding))
    assert desk.read(CLEAN.encode(encoding), COLUMNS, logs={"encoding": encoding}) == EXPECTED


def test_parquet_and_duckdb_tables_keep_their_types(desk):
    table = "SELECT 7.0::DOUBLE user_id, 12 item_id, true clicked, "
    table += "TIMESTAMPTZ '2026-01-01 02:00:00+02' AS timestamp"
    with duckdb.connect(desk.folder / "shop.duckdb") as database:
        database.sql(f"CREATE TABLE shown AS {table}; CREATE TABLE other (a INT)")
        database.sql(f"COPY shown TO '{desk.folder}/shown.parquet'")
    flags = {"feedback": {"click": "clicked"}}
    with pytest.raises(InputError, match=r"logs\.table.*other, shown"):
        desk.ingest("shop.duckdb", flags)
    for path, logs in (("shown.parquet", flags), ("shop.duckdb", flags | {"table": "shown"})):
        desk.ingest(path, logs)
        assert desk.select(COLUMNS) == [("7", "12", 0, "click")]


def test_parquet_with_lists_structs_bytes_and_zoned_nanoseconds(desk):
    page = {
        "user_id": ["é".encode()],
        "item_id": [[1, 2]],
        "timestamp": pa.array([START * 10**9], pa.timestamp("ns", "Asia/Tokyo")),
        "feedback": [["skip", "click"]],
        "propensity": [[0.5, 0.25]],
        "context": [{"device": "tv"}],
    }
    pq.write_table(pa.table(page), desk.folder / "pages.parquet")
    desk.ingest("pages.parquet", features={"context": ["device"]})
    assert desk.select(f"{COLUMNS}, propensity, feature_device") == [
        ("é", "1", 0, "skip", 0.5, "tv"),
        ("é", "2", 0, "click", 0.25, "tv"),
    ]


def test_a_table_whose_ids_match_nothing_is_refused(desk):
    desk.write("items.csv", "item_id,category\n7.0,x\n")
    with pytest.raises(InputError, match="No id in the `items` table"):
        desk.read([row("u", "7", 0)], items="items.csv")


BAD_ROWS = "u,b,yesterday,skip\nu,c\nu,,1767225600,skip\nu,d,1767225600,shrug\nu,e,1767225600,skip,more\n"


@pytest.mark.parametrize("parallel_bytes", [0, 1 << 30])
@pytest.mark.parametrize(("first", "line"), [("u,a", 3), ('\nu,"a\nb"', 5)])
def test_bad_rows_are_set_aside_with_their_line(desk, monkeypatch, parallel_bytes, first, line):
    monkeypatch.setattr(staging, "PARALLEL_BYTES", parallel_bytes)
    desk.read(HEADER + f"{first},{START},click\n" + BAD_ROWS + f"u,z,{START},skip\n" * 2)
    assert desk.ingested.rows.model_dump() == {"read": 8, "accepted": 2, "duplicate": 1, "rejected": 5}
    with duckdb.connect(desk.ingested.database, read_only=True) as database:
        rejected = database.sql("SELECT line, reason FROM rejected ORDER BY line").fetchall()
    assert [number for number, _ in rejected] == list(range(line, line + 5))
    for (_, reason), cause in zip(
        rejected, ["not a time", "too few", "missing", "rewards", "too many"], strict=True
    ):
        assert cause in reason


def test_quotes_can_be_ordinary_text(desk):
    text = CLEAN.replace("café", '"café')
    assert desk.read(text, "item_id", logs={"quoted": False}) == [('"café',), ("b",)]


def test_a_bad_json_line_is_set_aside_with_its_line(desk):
    desk.read("\n{oops\n" + LINES, name="log.jsonl")
    assert [(sample.line, sample.reason) for sample in desk.ingested.samples] == [
        (2, "the line is not a JSON object")
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.csv.gz", gzip.compress((CLEAN * 50).encode())[:-20]),
        ("cut.csv", CLEAN[:-30]),
        ("cut.csv", CLEAN.replace("café", '"café')),
        ("cut.jsonl", LINES[:-10]),
        ("cut.parquet", b"PAR1 and no footer"),
    ],
    ids=["gzip", "csv", "quote", "jsonl", "parquet"],
)
def test_a_truncated_file_is_never_half_taken(desk, name, content):
    desk.write("logs/whole.csv", [row("u", "a", 0)])
    before = desk.ingest()
    desk.write(f"logs/{name}", content)
    with pytest.raises(InputError, match=f"(?s){name}.*truncated"):
        desk.ingest()
    assert duckdb.connect(before.database).sql("SELECT count(*) FROM events").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("content", "logs", "message"),
    [
        (HEADER, {}, "no rows"),
        (CLEAN.replace("item_id", "item"), {}, r"no column 'item_id'.*logs\.columns: \{item_id: item\}"),
        (CLEAN.replace("user_id", "who"), {}, r"no column 'user_id'.*logs\.anonymous"),
        (CLEAN, {"columns": {"scenario": "tab"}}, "no column 'tab'"),
        (CLEAN, {"feedback": {"click": "is_click"}}, "no column 'is_click'"),
        (CLEAN, {"query": "SELECT nothing FROM source"}, "nothing"),
    ],
)
def test_a_refusal_names_its_cause(desk, content, logs, message):
    with pytest.raises(InputError, match=message):
        desk.read(content, logs=logs)

import json

import duckdb
import pytest
from desk import HEADER, START, row
from pyarrow.fs import S3FileSystem

from slatewise.data_contracts.errors import InputError


def test_a_partitioned_folder_with_columns_that_come_and_go(desk):
    desk.write("logs/scenario=home/a.csv", [row("u", "a", 0, value=3)])
    desk.write("logs/scenario=my%20cart/b.jsonl", [row("u", "b", 1, position=0)])
    desk.write("logs/scenario=home/header-only.csv", HEADER)
    desk.write("logs/scenario=home/empty.csv", "")
    desk.write("logs/_SUCCESS", "")
    desk.write("logs/.draft.csv", "half")
    desk.ingest()
    assert desk.select("scenario, value, position") == [("home", 3, None), ("my cart", None, 0)]


def test_odd_paths_and_names_stay_text(desk):
    desk.workdir = desk.folder / "it's [a] k=v"
    name = 'a"; DROP --{{x}}'
    desk.ingest(
        str(desk.write("o'b [1]*.csv", [row("u", "a", 0, **{name: "x"})])), features={"context": [name]}
    )
    assert desk.trajectories().item_ids == ["", "a"]
    assert duckdb.connect(desk.ingested.database).sql("SELECT item_id FROM events").fetchall() == [("a",)]
    assert duckdb.execute("SELECT item_id FROM read_parquet(?)", [desk.ingested.events]).fetchall() == [
        ("a",)
    ]


def test_logs_on_s3_are_fetched_only_when_they_change(desk, s3_endpoint):
    store = S3FileSystem(
        access_key="test",
        secret_key="test",
        region="us-east-1",
        endpoint_override=s3_endpoint,
        allow_bucket_creation=True,
    )
    store.create_dir("shop")

    def upload(name, text):
        with store.open_output_stream(f"shop/{name}") as stream:
            stream.write(text.encode())

    upload("logs/day=1/a.csv.gz", f"{HEADER}007,café,{START},click\n")
    upload("other/a.csv", "not a log")
    desk.ingest("s3://shop/logs/*/*.csv.gz")
    assert desk.select("user_id, item_id, t, feedback") == [("007", "café", 0, "click")]
    upload("logs/day=2/b.jsonl", json.dumps(row("u", "c", 99)))
    ingested = desk.ingest("s3://shop/logs")
    assert (ingested.files_parsed, ingested.rows.accepted) == (1, 2)
    with pytest.raises(InputError, match="Check the path"):
        desk.ingest("s3://shop/absent")

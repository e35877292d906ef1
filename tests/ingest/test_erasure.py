from desk import connected_user, row

from slatewise.components.ingest import erase_user


def test_an_erased_user_leaves_no_trace_and_stays_out(desk):
    desk.write(
        "log.csv", [row("secret-7", "a", 0), row("secret-7", "b", 0, "shrug"), row("u", "a", 0, "click")]
    )
    desk.write("users.csv", "user_id,age\nsecret-7,40\nu,30\n")
    shown = [row(user, "c", 9, request_id=f"of-{user}") for user in ("secret-7", "u")]
    desk.write("work/served/impressions-20260101T00-1.jsonl", shown)
    click = {"request_id": "of-secret-7", "item_id": "c", "feedback": "click"}
    desk.write("work/served/feedback-20260101T00-1.jsonl", [click])
    settings = {"logs": {"served": "work/served"}, "users": "users.csv", "features": {"user": ["age"]}}
    desk.ingest("log.csv", **settings)

    assert erase_user("secret-7", desk.workdir) == 2
    assert desk.ingest("log.csv", **settings).rows.rejected == 0
    assert desk.select("user_id, item_id") == [("u", "a"), ("u", "c")]
    assert not [path for path in desk.workdir.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]


def test_a_connected_user_does_not_block_an_erasure(desk):
    desk.read([row("u", "a", 0), row("v", "a", 0)])
    with connected_user(desk.ingested.database):
        assert erase_user("u", desk.workdir) == 1


def test_a_user_can_be_erased_from_a_folder_that_has_moved(desk):
    desk.read([row("u", "a", 0), row("v", "a", 0)])
    assert erase_user("u", desk.workdir.rename(desk.folder / "moved")) == 1

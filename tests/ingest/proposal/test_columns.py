import pytest
from desk import START, row

from slatewise.components.ingest import propose_config, resolve_config
from slatewise.data_contracts.errors import InputError


@pytest.mark.parametrize(
    ("header", "lines", "question"),
    [
        ("user,customer,item,ts", ["u,c,a,T"], "Which of user, customer is user_id"),
        ("who,item,ts", ["u,a,T"], "No column is user_id"),
        ("user,item,ts,hit", ["u,a,T,0", "u,b,T,1"], "Is hit feedback"),
        ("user,item,ts,rating", ["u,a,T,4"], r"logs\.rating"),
        ("user,item,ts,event", ["u,a,T,view", "u,a,T,click"], r"logs\.impression: view"),
        ("user,item,ts,feedback", ["u,a,T,skip", "u,a,T,shrug"], "shrug worth"),
        ("user,item,date", ["u,a,01/02/2026"], r"logs\.date_order"),
    ],
)
def test_a_bare_log_is_not_guessed_at(desk, header, lines, question):
    log = desk.write("log.csv", "\n".join([header, *lines, ""]).replace("T", str(START)))
    with pytest.raises(InputError, match=f"(?s){question}.*slatewise init"):
        resolve_config(log)


def test_impressions_and_clicks_in_one_folder_are_not_taken_for_a_log_of_clicks(desk):
    for name in ("impressions", "clicks"):
        desk.write(f"logs/{name}.csv", f"user_id,item_id,timestamp\nu,a,{START}\n")
    assert "`events`" in propose_config(desk.folder / "logs", desk.folder).undecided[0]


def test_standard_columns_need_no_notes(desk):
    config, notes = resolve_config(desk.write("log.csv", [row("u", "a", 0), row("u", "b", 0, "click")]))
    assert (config.logs.columns, config.rewards, notes) == ({}, {"skip": 0, "click": 1}, [])

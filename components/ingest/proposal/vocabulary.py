"""What teams commonly call our columns and their kinds of feedback. Names are in `plain` form."""

import re

from slatewise.components.ingest.names import plain

ALIASES = {
    "user_id": "user uid userkey visitor visitorid customer customerid memberid accountid clientid useruuid",
    "item_id": "item iid itemids items product productid productids sku videoid movieid articleid contentid "
    "trackid songid newsid listingid postid asin",
    "timestamp": "ts time datetime eventtime eventts eventtimestamp timems tsms timestampms createdat "
    "shownat servedat occurredat loggedat impressiontime unixtime epoch",
    "feedback": "event eventtype eventname action actiontype behavior behaviour behaviortype interaction "
    "interactiontype outcome",
    "session_id": "session sid visitid",
    "request_id": "request reqid slateid pageviewid rankingid recommendationid listid",
    "position": "pos slot rank",
    "scenario": "surface placement tab widget",
    "category": "categories categoryid genre genres tag tags",
    "propensity": "propensityscore pscore actionprob actionprobability",
    "policy_version": "policy modelversion variant arm abgroup",
    "is_ad": "issponsored sponsored",
}
# Used only where nothing better is there: a date beside a time of day is not the timestamp.
LAST_RESORTS = {"timestamp": "date day eventdate dt"}

# In rising order of importance, since the last listed counts. Each has its reward and its spellings.
FEEDBACK = {
    "skip": (0, "skip skipped ignore ignored noclick notclicked"),
    "view": (1, "view views viewed pageview pv detailview"),
    "click": (1, "click clicks clicked clk clickeditems clickeditemids clickedids"),
    "like": (2, "like likes liked fav favorite favourite favorited"),
    "share": (2, "share shared forward"),
    "cart": (3, "cart carts addtocart addedtocart"),
    "purchase": (
        5,
        "purchase purchases purchased buy bought order orders ordered transaction conversion converted",
    ),
    "dislike": (-2, "dislike disliked hate hide hidden"),
}
IMPRESSION_VALUES = ("impression", "impressions", "shown", "exposure", "display")
RATING_COLUMNS = ("rating", "stars")


def feedback_name(word: str) -> str | None:
    """Our name for a flag column or a feedback value such as `is_clicked`, if it is a common one."""
    spellings = {plain(word), re.sub(r"^(is|was|has|did)|flag$", "", plain(word))}
    return next((name for name, (_, known) in FEEDBACK.items() if spellings & set(known.split())), None)


def candidates(ours: str, columns: list[str]) -> list[str]:
    """The columns that could be `ours`, from the best tier that has any."""
    for names in ([plain(ours)], ALIASES.get(ours, "").split(), LAST_RESORTS.get(ours, "").split()):
        if found := [column for column in columns if plain(column) in names]:
            return found
    return []


def known_names() -> set[str]:
    """Every name that marks a line as a header."""
    words = " ".join([*ALIASES.values(), *LAST_RESORTS.values(), *(known for _, known in FEEDBACK.values())])
    return {*map(plain, ALIASES), *words.split()}

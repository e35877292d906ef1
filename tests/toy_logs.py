"""Trajectories built straight from arrays, and models trained on them in a second or two."""

import shutil
from functools import cache

import numpy as np
import torch

from slatewise.components.agents import Recipe, train_agent
from slatewise.components.model.log import DAY_MS, Log
from slatewise.components.simulator import train_simulator
from slatewise.data_contracts.base import Objective
from slatewise.data_contracts.config.learning import SimulatorSettings
from slatewise.data_contracts.trajectories import Ending, Features, LogSpec, Trajectories

CPU = torch.device("cpu")
GAP_MS = 1_800_000


def page_times(left, away_ms=2 * GAP_MS):
    """[users, pages]. Whoever leaves after a page is away for `away_ms`."""
    gaps = np.c_[np.full(len(left), 2 * GAP_MS), np.where(left, away_ms, 10_000)[:, :-1]]
    return 10**12 + np.arange(len(left))[:, None] * 60_000 + gaps.astype(np.int64).cumsum(1)


def write_log(folder, item, feedback, categories, *, left=None, repeats="allow", spec=None, ads=0, **changes):
    """`item` and `feedback` are [users, pages, slots], items from 1. Sessions end where `left` is set.

    Rows of item 0, and pages with no others, are left out. The last `ads` items are ads.
    """
    users, pages, slots = item.shape
    left = np.zeros((users, pages), bool) if left is None else left
    starts = np.c_[np.ones(users, bool), left[:, :-1]]
    present, lengths = item.ravel() > 0, (item > 0).sum(2)
    ending = np.where(left, Ending.LEFT, Ending.STAYED)
    ending[:, -1] = Ending.CENSORED
    count, rng = len(categories) + 1, np.random.default_rng(0)
    missing = np.full(item.size, np.nan, np.float32)
    spec = LogSpec(
        rewards={"skip": 0, "click": 1},
        page_size=slots,
        repeats=repeats,
        session_gap_ms=GAP_MS,
        categories=["", *(f"c{n}" for n in range(1, max(categories) + 1))],
        scenarios=["", "home"],
        policy_versions=[""],
        item_features=Features(text={"brand": ["", "acme"]}, numbers=["price"]),
        context_features=Features(text={"device": ["", "phone"]}, numbers=["age"]),
    ).model_copy(update=spec)
    is_item = (np.arange(count) > 0) & (np.arange(count) < count - ads)
    arrays = {
        "row_item": item.ravel().astype(np.int32),
        "row_feedback": feedback.ravel().astype(np.int8),
        "row_early_feedback": feedback.ravel().astype(np.int8),
        "row_slot": np.tile(np.arange(slots, dtype=np.int16), users * pages),
        "row_origin": np.zeros(item.size, np.int8),
        "row_is_ad": item >= count - ads,
        **dict.fromkeys(["row_propensity", "row_value", "row_bid", "row_revenue"], missing),
        "page_time": page_times(left),
        "page_tied": np.zeros(users * pages, bool),
        "page_starts_session": starts.ravel(),
        "page_ending": ending.ravel().astype(np.int8),
        "page_scenario": np.ones(users * pages, np.int32),
        "page_policy": np.zeros(users * pages, np.int32),
        "page_text": np.ones((users * pages, 1), np.int32),
        "page_numbers": np.repeat(rng.random((users, 1), np.float32), pages, 0),
        "user_split": np.array([0, 0, 0, 0, 0, 0, 0, 1, 2, 2], np.int8)[np.arange(users) % 10],
        "item_categories": np.c_[[0, *categories], np.zeros((count, 2))].astype(np.int32),
        "item_text": np.ones((count, 1), np.int32),
        "item_numbers": rng.random((count, 1), np.float32),
        "item_from": np.where(is_item, 0, 2**62),
        "item_until": np.where(is_item, 2**62, -1),
    } | changes
    for name, values in arrays.items():
        if name.startswith("row_"):
            arrays[name] = values.ravel()[present]
        elif name.startswith("page_"):
            flat = (
                values.reshape(users * pages, -1) if name in ("page_text", "page_numbers") else values.ravel()
            )
            arrays[name] = flat[lengths.ravel() > 0]
    arrays["page_offsets"] = np.r_[0, lengths[lengths > 0].cumsum()]
    arrays["user_offsets"] = np.r_[0, (lengths > 0).sum(1).cumsum()]
    ids = ["", *(f"i{n}" for n in range(1, count))]
    Trajectories(spec, ids, **arrays).save(folder)
    return folder


def random_log(folder, seed=0, users=20, pages=12, slots=3, **changes):
    """Thirty items in three categories; higher numbers are clicked more."""
    rng = np.random.default_rng(seed)
    item = 1 + rng.random((users, pages, 30)).argsort(2)[..., :slots]
    feedback = rng.random(item.shape) < item / 40
    left = rng.random((users, pages)) < 0.25
    return write_log(folder, item, feedback, [1, 2, 3] * 10, left=left, **changes)


def with_ads(item, ad, slot):
    """Pages [..., P + 1] with an ad [..., 1] in its slot, or 0 at the end where the ad is 0."""
    place, slot = np.arange(item.shape[-1] + 1), np.where(ad > 0, slot, item.shape[-1])
    moved = np.take_along_axis(item, (place - (place > slot)).clip(max=item.shape[-1] - 1), -1)
    return np.where(place == slot, ad, moved)


def market_log(folder, users=1500, pages=14):
    """A 2 x 2 grid of `random_log`'s items, with an effect planted for each of the simulator's heads.

    - A neighbour of the same category halves an item's clicks, and so does any slot but the first.
    - A click is worth 10 on an even item and 2 on an odd one.
    - After a click on category 1, 80% go to `detail`; otherwise 15% do.
    - Half the pages carry an ad. `i31` is clicked 70% of the time, `i32` 20%, and a click pays the bid.
    - 15% leave after a page, or 45% after one with an ad.
    - 80% come back: in a mean of 1 day after a click on category 2, else 3. The log ends after 6 days.
    """
    rng, shape = np.random.default_rng(0), (users, pages, 1)
    ad = rng.integers(31, 33, shape) * (rng.random(shape) < 0.5)
    item = with_ads(1 + rng.random((users, pages, 30)).argsort(2)[..., :4], ad, rng.integers(5, size=shape))
    categories = [1, 2, 3] * 10 + [0, 0]
    category, (row, column) = np.r_[0, categories][item], np.divmod(np.arange(5), 2)
    adjacent = abs(row - row[:, None]) + abs(column - column[:, None]) == 1
    alike = ((category[..., None] == category[..., None, :]) & adjacent).sum(3)
    chance = np.select([item == 31, item == 32], [0.7, 0.2], item / 32 * 0.5 ** (alike + (np.arange(5) > 0)))
    clicked = rng.random(item.shape) < chance
    first, second = ((clicked & (category == wanted)).any(2) for wanted in (1, 2))
    detail = np.roll(rng.random(first.shape) < np.where(first, 0.8, 0.15), 1, 1)
    left = rng.random(first.shape) < np.where(ad[..., 0] > 0, 0.45, 0.15)
    days = np.where(rng.random(left.shape) < 0.8, rng.exponential(np.where(second, 1, 3)), 99)
    time = page_times(left, GAP_MS + DAY_MS * days)
    bid = np.where(item > 30, rng.uniform(1, 2, item.shape), np.nan).astype(np.float32)
    spec = {
        "page_size": 4,
        "page_columns": 2,
        "scenarios": ["", "home", "detail"],
        "leave_reward": -0.5,
        "objective": Objective(value=0.1, revenue=2.0, discount=0.9),
    }
    return write_log(
        folder,
        item * (time < 10**12 + 6 * DAY_MS + 60_000 * users)[..., None],
        clicked,
        categories,
        left=left,
        repeats="not_in_session",
        spec=spec,
        ads=2,
        page_time=time,
        page_scenario=1 + detail.astype(np.int32),
        row_value=np.where(clicked & (item <= 30), np.where(item % 2, 2, 10), np.nan).astype(np.float32),
        row_bid=bid,
        row_revenue=bid * clicked,
    )


def trained_market(tmp_path_factory):
    """`market_log` with `myopic`, and one simulator in every role. Tests share it: add files, change none."""
    return _trained_market(tmp_path_factory.getbasetemp() / "market")


@cache
def _trained_market(folder):
    market_log(folder)
    simulate(folder, "train", 150)
    for role in ("select", "judge"):
        shutil.copytree(folder / "train", folder / role)
    train(folder, "myopic", steps=60)
    return folder


def load(folder):
    return Log(folder, CPU)


def simulate(folder, role, steps, seed=0, device="cpu"):
    out = folder / role
    out.mkdir()
    train_simulator(folder, role, SimulatorSettings(steps=steps), seed=seed, device=device, out=out)
    return out


def train(folder, name, out=None, progress=None, device="cpu", **settings):
    """Train an agent beside its log, on the simulators and the `myopic` found there."""
    out = out or folder / name
    out.mkdir(exist_ok=True)
    train_agent(
        Recipe(name=name, settings=settings),
        folder,
        simulators={role: folder / role for role in ("train", "select")},
        base=folder / "myopic",
        seed=0,
        device=device,
        out=out,
        progress=progress,
    )
    return out


def prepare_ranker(folder, steps):
    """A cheaper `prepare`, in which `myopic`'s model stands in for the simulators."""
    train(folder, "myopic", steps=steps)
    for role in ("train", "select"):
        shutil.copytree(folder / "myopic", folder / role)
    return folder


def prepare(folder, steps):
    """Everything that an agent needs before it can train."""
    for role in ("train", "select"):
        simulate(folder, role, steps)
    train(folder, "myopic", steps=steps)
    return folder

"""Trajectories built straight from arrays, and models trained on them in a second or two."""

import numpy as np
import torch

from slatewise.components.agents import Recipe, train_agent
from slatewise.components.model.log import Log
from slatewise.components.simulator import train_simulator
from slatewise.data_contracts.config.learning import SimulatorSettings
from slatewise.data_contracts.trajectories import Ending, Features, LogSpec, Trajectories

CPU = torch.device("cpu")
GAP_MS = 1_800_000


def write_log(folder, item, feedback, categories, *, left=None, repeats="allow", **changes):
    """`item` and `feedback` are [users, pages, slots], items from 1. Sessions end where `left` is set."""
    users, pages, slots = item.shape
    left = np.zeros((users, pages), bool) if left is None else left
    starts = np.c_[np.ones(users, bool), left[:, :-1]]
    time = 10**12 + np.arange(users)[:, None] * 60_000 + np.cumsum(np.where(starts, 2 * GAP_MS, 10_000), 1)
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
    )
    arrays = {
        "row_item": item.ravel().astype(np.int32),
        "row_feedback": feedback.ravel().astype(np.int8),
        "row_early_feedback": feedback.ravel().astype(np.int8),
        "row_slot": np.tile(np.arange(slots, dtype=np.int16), users * pages),
        "row_origin": np.zeros(item.size, np.int8),
        "row_is_ad": np.zeros(item.size, bool),
        **dict.fromkeys(["row_propensity", "row_value", "row_bid", "row_revenue"], missing),
        "page_offsets": np.arange(users * pages + 1) * slots,
        "page_time": time.ravel(),
        "page_tied": np.zeros(users * pages, bool),
        "page_starts_session": starts.ravel(),
        "page_ending": ending.ravel().astype(np.int8),
        "page_scenario": np.ones(users * pages, np.int32),
        "page_policy": np.zeros(users * pages, np.int32),
        "page_text": np.ones((users * pages, 1), np.int32),
        "page_numbers": np.repeat(rng.random((users, 1), np.float32), pages, 0),
        "user_offsets": np.arange(users + 1) * pages,
        "user_split": np.array([0, 0, 0, 0, 0, 0, 0, 1, 2, 2], np.int8)[np.arange(users) % 10],
        "item_categories": np.c_[[0, *categories], np.zeros((count, 2))].astype(np.int32),
        "item_text": np.ones((count, 1), np.int32),
        "item_numbers": rng.random((count, 1), np.float32),
        "item_from": np.r_[2**62, np.zeros(count - 1, np.int64)],
        "item_until": np.r_[-1, np.full(count - 1, 2**62)],
    }
    ids = ["", *(f"i{n}" for n in range(1, count))]
    Trajectories(spec, ids, **arrays | changes).save(folder)
    return folder


def random_log(folder, seed=0, users=20, pages=12, slots=3, **changes):
    """Thirty items in three categories; higher numbers are clicked more."""
    rng = np.random.default_rng(seed)
    item = 1 + rng.random((users, pages, 30)).argsort(2)[..., :slots]
    feedback = rng.random(item.shape) < item / 40
    left = rng.random((users, pages)) < 0.25
    return write_log(folder, item, feedback, [1, 2, 3] * 10, left=left, **changes)


def load(folder):
    return Log(folder, CPU)


def simulate(folder, role, steps, seed=0):
    out = folder / role
    out.mkdir()
    train_simulator(folder, role, SimulatorSettings(steps=steps), seed=seed, device="cpu", out=out)
    return out


def train(folder, name, out=None, progress=None, **settings):
    """Train an agent beside its log, on the simulators and the `myopic` found there."""
    out = out or folder / name
    out.mkdir(exist_ok=True)
    train_agent(
        Recipe(name=name, settings=settings),
        folder,
        simulators={role: folder / role for role in ("train", "select")},
        base=folder / "myopic",
        seed=0,
        device="cpu",
        out=out,
        progress=progress,
    )
    return out


def prepare(folder, steps):
    """Everything that an agent needs before it can train."""
    for role in ("train", "select"):
        simulate(folder, role, steps)
    train(folder, "myopic", steps=steps)
    return folder

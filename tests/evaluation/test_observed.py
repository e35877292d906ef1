from types import SimpleNamespace

import numpy as np
import pytest

from slatewise.components.evaluation.observed import observed_returns
from slatewise.data_contracts.base import Objective
from slatewise.data_contracts.trajectories import Ending, Origin

GAP = 10


def log_of(sessions, *, breaks=(), leave_reward=0.0, discount=1.0):
    """From (user, start, pages, version) in user order: one click a page, one page a tick.

    Nothing is recorded within the (from, until) ranges in `breaks`.
    """
    pages = []
    for user, start, length, version in sessions:
        cut = min([begin for begin, end in breaks if start < end], default=np.inf)
        times = [time for time in range(start, start + length) if time < cut]
        for time in times:
            last = Ending.CENSORED if time + GAP >= cut else Ending.LEFT
            pages.append((user, time, time == start, last if time == times[-1] else Ending.STAYED, version))
    user, time, starts, ending, version = np.array(pages).T
    return SimpleNamespace(
        spec=SimpleNamespace(
            objective=Objective(discount=discount),
            leave_reward=leave_reward,
            session_gap_ms=GAP,
            policy_versions=["", "old", "new"],
        ),
        reward=lambda: np.ones(len(user)),
        row_origin=np.full_like(user, Origin.SHOWN),
        page_offsets=np.arange(len(user) + 1),
        page_time=time,
        page_starts_session=starts.astype(bool),
        page_ending=ending,
        page_policy=version,
        user_offsets=np.searchsorted(user, np.arange(user.max() + 2)),
    )


def summary(log):
    return {one.version: (one.users, one.sessions, one.reward.value) for one in observed_returns(log)}


def test_every_version_is_measured_with_the_price_of_leaving():
    log = log_of([(0, 0, 2, 0), (0, 100, 4, 0), (1, 200, 5, 1)], leave_reward=-0.5)
    assert summary(log) == {"": (1, 2, 2.5), "old": (1, 1, 4.5)}


def test_later_pages_are_discounted():
    assert summary(log_of([(0, 0, 3, 0), (1, 100, 3, 0)], discount=0.5)) == {"": (2, 2, 1.75)}


def test_a_session_belongs_to_the_first_version_that_showed_it_anything():
    log = log_of([(0, 0, 4, 1), (1, 0, 1, 2)])
    log.page_policy[:4] = [0, 1, 2, 2]
    log.row_origin[[0, 4]] = Origin.ORGANIC
    log.page_ending[[0, 4]] = Ending.CENSORED
    assert summary(log) == {"old": (1, 1, 3)}


def test_versions_that_ran_together_are_measured_over_that_span():
    before = [(0, 0, 9, 1), (1, 50, 9, 1)]
    newest = [(2, 100, 3, 2), (3, 200, 3, 2), (4, 300, 3, 2)]
    assert summary(log_of([*before, *newest, (5, 250, 3, 1)]))["old"] == (1, 1, 3)
    assert summary(log_of([*before, *newest, (5, 101, 3, 1)]))["old"] == (3, 3, 7)


@pytest.mark.parametrize("breaks", [[(300, 9999)], [(250, 300), (600, 9999)]])
def test_breaks_in_the_log_do_not_favour_short_sessions(breaks):
    rng = np.random.default_rng(0)
    sessions = [(user, rng.integers(600), rng.choice([2, 100]), 0) for user in range(6000)]
    (found,) = observed_returns(log_of(sessions, breaks=breaks))
    assert found.reward.value == pytest.approx(51, abs=2)  # finished sessions alone average under 44


def test_a_log_too_short_for_any_session_to_end_gives_nothing():
    assert summary(log_of([(0, 0, 50, 0), (1, 5, 50, 0)], breaks=[(20, 99)])) == {}

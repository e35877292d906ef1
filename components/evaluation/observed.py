"""What each `policy_version` in the logs really earned."""

import numpy as np
from numpy.typing import NDArray

from slatewise.components.evaluation.estimators import clustered_mean
from slatewise.data_contracts.results import ObservedReturn
from slatewise.data_contracts.trajectories import Ending, Origin, Trajectories

LONG_SESSION_QUANTILE = 0.99


def page_rewards(log: Trajectories) -> NDArray[np.float64]:
    """Of the rows that were shown, without the price of leaving."""
    return np.add.reduceat(np.where(log.row_origin == Origin.SHOWN, log.reward(), 0.0), log.page_offsets[:-1])


def session_returns(log: Trajectories) -> NDArray[np.float64]:
    reward = page_rewards(log) + log.spec.leave_reward * (log.page_ending == Ending.LEFT)
    session = np.cumsum(log.page_starts_session) - 1
    depth = np.arange(len(session)) - np.flatnonzero(log.page_starts_session)[session]
    return np.asarray(np.bincount(session, reward * log.spec.objective.discount**depth), np.float64)


def observed_returns(log: Trajectories) -> list[ObservedReturn]:
    """Reward per session by version; the version "" holds the rows that name none.

    A session counts for the version that served its first page. A version that ran beside the newest one
    is measured over that span alone, so that the season cannot decide between them.
    """
    shown, page_session = log.row_origin == Origin.SHOWN, np.cumsum(log.page_starts_session) - 1
    served = np.flatnonzero(np.logical_or.reduceat(shown, log.page_offsets[:-1]))
    session, first = np.unique(page_session[served], return_index=True)
    kept = _had_time_to_end(log, served)[session]
    session, page = session[kept], served[first][kept]
    if not len(session):
        return []
    reward = session_returns(log)[session]
    user = np.searchsorted(log.user_offsets, page, side="right") - 1
    version, start = log.page_policy[page], log.page_time[page]

    starts = {int(index): start[version == index] for index in np.unique(version)}
    newest = max(starts.values(), key=lambda times: int(times.min()))
    returns = []
    for index, times in starts.items():
        counted = version == index
        if times.max() >= np.median(newest):  # more than a few stragglers after a handover
            counted &= start >= newest.min()
        estimate = clustered_mean(reward[counted], user[counted])
        returns.append(
            ObservedReturn(
                version=log.spec.policy_versions[index],
                users=len(estimate.influence),
                sessions=int(counted.sum()),
                reward=estimate.interval,
            )
        )
    return returns


def _had_time_to_end(log: Trajectories, served: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For each session, whether even a long one that began then would have ended before the log broke off.

    Dropping only the sessions that were cut off would favour short ones; choosing by start does not.
    """
    first = np.flatnonzero(log.page_starts_session)
    start, gap = log.page_time[first], log.spec.session_gap_ms
    long_session = np.quantile(np.maximum.reduceat(log.page_time, first) - start, LONG_SESSION_QUANTILE)
    cut_off = served[log.page_ending[served] == Ending.CENSORED]  # organic pages never have an ending
    censored = np.append(np.sort(log.page_time[cut_off]), np.inf)
    breaks = np.append(censored[:-1][np.diff(censored) > gap], np.inf)  # the last of each run
    return np.asarray(breaks[np.searchsorted(breaks, start)] - start > long_session + gap)

"""The summary's tables as rows of text, header first, for the terminal and for Prefect's UI."""

from collections.abc import Callable

from slatewise.data_contracts.results import Interval
from slatewise.data_contracts.summary import Summary

Rows = list[list[str]]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def spread(interval: Interval | None, spell: Callable[[float], str] = number) -> str:
    return f"{spell(interval.value)} ({spell(interval.low)} to {spell(interval.high)})" if interval else ""


def lift(interval: Interval | None) -> str:
    return spread(interval, "{:+.1%}".format)


def candidates(summary: Summary, *, reasons: bool = False) -> Rows:
    """Columns that a run did not fill are left out, and so are estimates where fidelity failed.

    A skipped agent has only its reason to show.
    """

    def trusted(interval: Interval | None) -> Interval | None:
        return None if summary.fidelity_failed else interval

    rows = [["candidate", "verdict", "lift (90% interval)", f"estimated {summary.unit}", "true", "reason"]]
    for entry in summary.candidates or []:
        if entry.status == "skipped" and not reasons:
            continue
        returns = _values(trusted(entry.estimate), entry.true_return)
        reason = (entry.reason or "") if reasons else ""
        rows.append(
            [entry.name, entry.verdict or entry.status, lift(trusted(entry.interval)), *returns, reason]
        )
    if summary.incumbent:
        returns = _values(trusted(summary.incumbent_estimate), summary.incumbent_true_return)
        rows.append([summary.incumbent, "incumbent", "", *returns, ""])
    filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*filled, strict=True)]


def _values(*intervals: Interval | None) -> list[str]:
    return [number(interval.value) if interval else "" for interval in intervals]


def parts(summary: Summary) -> Rows:
    """What the leading candidate's estimate and the incumbent's are made of. Empty if of one part alone."""
    assessed = [entry for entry in summary.candidates or [] if entry.parts]
    if summary.fidelity_failed or not assessed:
        return []
    best = max(assessed, key=lambda e: (e.name == summary.promoted, e.verdict == "pass", e.lift_low or 0.0))
    names = list(best.parts | summary.incumbent_parts)
    rows = [["per session", *names, "pages"]]
    for policy, shares, pages in (
        (best.name, best.parts, best.pages),
        (summary.incumbent or "", summary.incumbent_parts, summary.incumbent_pages),
    ):
        if shares:
            rows.append(
                [policy, *(number(shares.get(name, 0)) for name in names), number(pages) if pages else ""]
            )
    return rows if len(names) > 1 else []


def observed(summary: Summary) -> Rows:
    return [
        ["version in the logs", "users", "observed reward per session", "the gate had predicted"],
        *(
            [row.version or "(unnamed)", f"{row.users:,}", spread(row.reward), spread(row.predicted)]
            for row in summary.observed
        ),
    ]

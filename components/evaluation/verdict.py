"""From evidence to pass, fail or inconclusive, with the reason in plain words."""

from slatewise.data_contracts.results import Assessment, Check, Interval, Verdict


def _more_data(lift: Interval) -> str:
    if lift.value <= 0:
        return "It shows no sign of a gain, so more data is unlikely to promote it."
    factor = ((lift.value - lift.low) / lift.value) ** 2
    amount = "Far more" if factor > 20 else f"About {max(round(factor), 2)} times as many"
    return f"{amount} users, or logged traffic from this policy, would settle it."


def decide(
    lift: Interval, fidelity: list[Check], doubts: list[str], guardrails: list[Check]
) -> tuple[Verdict, str]:
    """`doubts` say why the estimate may not hold, and what data would remove each."""
    span = f"{lift.value:+.1%} ({lift.low:+.1%} to {lift.high:+.1%})"
    if unfaithful := [check.detail for check in fidelity if not check.passed]:
        return "inconclusive", (
            f"The simulator failed its own checks, so it can promote nothing. {unfaithful[0]} "
            "More logged sessions, with some slots filled at random, would settle it."
        )
    if doubts:
        return "inconclusive", doubts[0]
    if lift.high < 0:
        return "fail", f"It earns less than the incumbent: {span}."
    if broken := [check for check in guardrails if not check.passed]:
        return "fail", f"It breaks the {broken[0].name} guardrail. {broken[0].detail}"
    if lift.low > 0:
        return "pass", f"It earns more than the incumbent: {span}."
    return "inconclusive", f"It cannot be told from the incumbent: {span}. {_more_data(lift)}"


def winner(assessments: list[Assessment]) -> str | None:
    """Of those that pass, the best by a mark halfway between its estimate and its lower bound.

    Slots that the log does not cover count three quarters, so the better founded of two equals wins.
    """

    def mark(entry: Assessment) -> float:
        return (1 + (entry.lift.value + entry.lift.low) / 2) * (1 - (entry.unsupported_share or 0) / 4)

    passed = [entry for entry in assessments if entry.verdict == "pass"]
    return max(passed, key=mark).name if passed else None

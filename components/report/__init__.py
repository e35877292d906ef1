"""The HTML report of a run."""

from slatewise.components.report.render import write_report

__all__ = ["write_report"]

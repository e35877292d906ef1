"""The gate, and the estimates that it rests on."""

from slatewise.components.evaluation.gate import run_gate

__all__ = ["run_gate"]

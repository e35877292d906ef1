"""Turn a trained agent into a self-contained ONNX bundle."""

from slatewise.components.export.bundle import export_bundle

__all__ = ["export_bundle"]

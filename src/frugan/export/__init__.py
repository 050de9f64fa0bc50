"""A model in the forms that other tools take."""

from frugan.export.graph import export_onnx
from frugan.export.hub import export_hub

__all__ = ["export_hub", "export_onnx"]

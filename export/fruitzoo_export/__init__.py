"""Turn a grader into the files that a deployment runs."""

from fruitzoo_export.onnx import to_onnx
from fruitzoo_export.pipeline import export

__all__ = ["export", "to_onnx"]

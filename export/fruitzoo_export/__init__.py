"""Turn a grader into the files that a deployment runs."""

from fruitzoo_export.onnx import to_onnx

__all__ = ["to_onnx"]

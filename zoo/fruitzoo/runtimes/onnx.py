"""ONNX Runtime on the CPU."""

import numpy as np
import onnxruntime

from fruitzoo.errors import FruitzooError
from fruitzoo.head import OUTPUTS
from fruitzoo.runtimes import Outputs


class OnnxRuntime:
    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Each core decodes and runs its own batch, which beats splitting one batch over the cores.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            raise FruitzooError(f"ONNX Runtime cannot open the grader's model: {error}") from error

    def __call__(self, pixels: np.ndarray) -> Outputs:
        return Outputs(*self._session.run(OUTPUTS, {"pixels": pixels}))

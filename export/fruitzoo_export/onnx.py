"""A PyTorch grader as one ONNX graph, from pixels to probabilities."""

import logging
import warnings
from typing import TYPE_CHECKING

from fruitzoo.errors import FruitzooError, needs_extra
from fruitzoo.folder import GRAPH, TRUNK, assemble
from fruitzoo.grader import Grader
from fruitzoo.head import ENCODER_OUTPUTS, OPSET
from fruitzoo_export.parity import check_parity

if TYPE_CHECKING:
    from fruitzoo.training.network import Network

_IR_VERSION = 8  # the oldest that has the opset, so that older runtimes open the file


def to_onnx(grader: Grader) -> Grader:
    """The same grader, running on ONNX Runtime with no torch.

    Raises:
        FruitzooError: Its answers differ from PyTorch's.
    """
    if GRAPH in grader.contents.files:
        return grader
    if grader.card.network.reads_names and not grader.card.fruits:
        raise FruitzooError(f"An export of {grader.card.name} cannot read fruits' names. Give one with --fruit.")
    graph = _trace(grader.runtime.network, grader.card.size)  # type: ignore[attr-defined]
    files = {name: file for name, file in grader.contents.files.items() if not name.startswith(TRUNK)}
    exported = Grader(assemble(grader.card, {**files, GRAPH: graph}, grader.contents.heads()))
    check_parity(grader.runtime, exported.runtime, grader.card.size)
    return exported


def _trace(network: "Network", size: int) -> bytes:
    with needs_extra("export", "Export to ONNX"):
        import onnxscript  # noqa: F401 (torch imports it late)
        import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # torch warns of its own internals
            program = torch.onnx.export(
                network,
                (torch.zeros(2, size, size, 3, dtype=torch.uint8),),
                input_names=["pixels"],
                output_names=ENCODER_OUTPUTS,
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise FruitzooError(f"PyTorch cannot export this network: {error.__cause__ or error}") from error
    assert program is not None
    model = program.model_proto
    model.ir_version = _IR_VERSION
    # The exporter's notes hold stack traces, with paths from the machine that exported.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    return model.SerializeToString()

"""Grade with an engine and TensorRT alone: python tensorrt_alone.py FOLDER FRUIT PHOTO"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorrt as trt
from cuda.bindings import runtime as cuda
from PIL import Image, ImageOps


def checked(answer: tuple) -> Any:
    if answer[0]:
        raise SystemExit(f"CUDA failed with {answer[0].name}.")
    return answer[-1]


folder, fruit, photo = sys.argv[1:]
card = json.loads(Path(folder, "grader.json").read_bytes())
image = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
pixels = np.array(image.resize((card["size"], card["size"]), Image.Resampling.BILINEAR))[None]

logger = trt.Logger(trt.Logger.ERROR)
runtime = trt.Runtime(logger)
engine = runtime.deserialize_cuda_engine(Path(folder, "model.engine").read_bytes())
context = engine.create_execution_context()
context.set_input_shape("pixels", pixels.shape)

host = {"pixels": pixels}
for name in ("features", "probabilities", "unfamiliarity"):
    host[name] = np.empty(tuple(context.get_tensor_shape(name)), np.float32)
device = {name: checked(cuda.cudaMalloc(array.nbytes)) for name, array in host.items()}
for name, address in device.items():
    context.set_tensor_address(name, int(address))

either_way, answer = cuda.cudaMemcpyKind.cudaMemcpyDefault, host["probabilities"]
checked(cuda.cudaMemcpy(device["pixels"], pixels.ctypes.data, pixels.nbytes, either_way))
context.execute_async_v3(0)  # on the default stream, which the next copy waits for
checked(cuda.cudaMemcpy(answer.ctypes.data, device["probabilities"], answer.nbytes, either_way))

row = answer[0, list(card["fruits"]).index(fruit)]
print(card["fruits"][fruit]["scale"][row.argmax()], f"{row.max():.4f}", photo)

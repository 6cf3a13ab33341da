"""Grade with an exported network and ONNX Runtime alone: python onnx_alone.py FOLDER FRUIT PHOTO..."""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

folder, fruit, *photos = sys.argv[1:]
session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
size = session.get_inputs()[0].shape[1]

images = [ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos]
pixels = np.stack([image.resize((size, size), Image.Resampling.BILINEAR) for image in images])
(probabilities,) = session.run(["probabilities"], {"pixels": pixels})

for photo, row in zip(photos, probabilities[:, list(labels).index(fruit)], strict=True):
    print(labels[fruit][row.argmax()], f"{row.max():.4f}", photo)

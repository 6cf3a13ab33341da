"""LitServe with two workers, its fast queue, multipart and OpenCV: python litserve_baseline.py MODEL PORT"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import litserve
import numpy as np
import onnxruntime
from fastapi import Request

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


class Grade(litserve.LitAPI):
    def setup(self, device: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        cv2.setNumThreads(1)
        self.session = onnxruntime.InferenceSession(sys.argv[1], options)

    def decode_request(self, request: Request) -> np.ndarray:
        image = cv2.imdecode(np.frombuffer(request["photos"].file.read(), np.uint8), cv2.IMREAD_COLOR)
        pixels = cv2.cvtColor(cv2.resize(image, (160, 160)), cv2.COLOR_BGR2RGB)
        return ((pixels / np.float32(255) - MEAN) / STD).transpose(2, 0, 1)[None]

    def predict(self, x: np.ndarray) -> dict:
        return {"probabilities": self.session.run(None, {"x": x})[0][0].tolist()}


if __name__ == "__main__":
    server = litserve.LitServer(Grade(), accelerator="cpu", workers_per_device=2, fast_queue=True)
    server.run(host="127.0.0.1", port=int(sys.argv[2]), log_level="warning", generate_client_file=False)

"""Meta-train a small network of your own from Python, and score it: python train.py DATA OUT"""

import sys

from lightning import Trainer, seed_everything
from torch import nn

import fruitzoo
from fruitzoo.training import Corn, Encoder, FruitData, GraderModule, Normalise, SecondOrder, make_grader
from fruitzoo_export import export

photos, out = sys.argv[1:]
seed_everything(0)

layers = nn.Sequential(nn.Conv2d(3, 32, 5, stride=2), nn.GELU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
encoder = Encoder(frozen=Normalise(), trained=layers, width=32, size=48)  # or fruitzoo.models.ResNet50(...)
module = GraderModule(encoder, loss=Corn(), inner_step=SecondOrder(lr=0.1), lr=0.01)
data = FruitData(photos, shots=2, queries=2, episodes=20, copies=1)
Trainer(max_epochs=2, accumulate_grad_batches=2, logger=False, enable_checkpointing=False).fit(module, data)

export(make_grader(module, data, "mine")).save(out)  # a grader of your own code loads through its ONNX
print(f"Mean accuracy: {fruitzoo.evaluate(fruitzoo.load(out), photos).mean_accuracy:.1%}")

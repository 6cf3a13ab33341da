"""Networks and runs that are small enough to train in a test."""

import torch
from lightning.pytorch import Trainer, seed_everything

from fruitzoo.models import Timm
from fruitzoo.training import FruitData
from fruitzoo.training.inner import Task

# What each registered backbone needs beyond `weights: random` and `size: 32`.
SETTINGS = {"timm": {"name": "mobilenetv3_small_050", "trains": "last_stage"}}


def settings(backbone):
    if backbone == "siglip2":  # from the `tiny_siglip` fixture
        return {"name": "tiny/siglip", "size": 32}
    return {"weights": "random", "size": 32, **SETTINGS.get(backbone, {})}


def tiny(trains="all", **options):
    seed_everything(0, verbose=False)
    return Timm("test_resnet", trains, size=32, weights="random", **options)


def data(path, **options):
    return FruitData(path, **{"copies": 1, "shots": 2, "queries": 1, "episodes": 4, "batch_size": 16, **options})


def trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(**{"accelerator": "cpu", "max_epochs": 1, "enable_model_summary": False, **quiet, **options})


def task(network, ranks=(0, 1, 2, 0, 1, 2), stages=3):
    """Random pixels as support and as query, which share their ranks."""
    size = network.encoder.size
    pixels = torch.randint(256, (2 * len(ranks), size, size, 3), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        support, query = network.encoder.frozen(pixels.to(torch.uint8)).chunk(2)
    ranks = torch.tensor(ranks)
    return Task(support, ranks, query, torch.isin(torch.arange(stages), ranks), "plum")

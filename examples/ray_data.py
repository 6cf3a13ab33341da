"""Grade a folder on every core of a Ray cluster: python ray_data.py MODEL FOLDER OUT"""

import os
import sys
from pathlib import Path

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"  # so that nothing leaves the cluster

import ray

import fruitzoo


class Grade:
    def __init__(self, grader: fruitzoo.Grader) -> None:
        self.grader = grader  # it is sent with its files, and each worker opens its own runtime

    def __call__(self, batch: dict) -> dict:
        samples = [fruitzoo.Sample([data], id=path) for data, path in zip(batch["bytes"], batch["path"], strict=True)]
        results = self.grader.grade(samples)
        columns = ("id", "status", "fruit", "label", "confidence")
        return {column: [getattr(result, column) for result in results] for column in columns}


model, folder, out = sys.argv[1:]
ray.init(include_dashboard=False)
photos = ray.data.read_binary_files(
    str(Path(folder).resolve()), include_paths=True, file_extensions=["jpg", "jpeg", "png", "heic"]
)
workers = ray.data.ActorPoolStrategy(min_size=1, max_size=int(ray.cluster_resources()["CPU"]))
graded = photos.map_batches(
    Grade, fn_constructor_args=[fruitzoo.load(model)], compute=workers, batch_size=64, num_cpus=0.5
)
graded.write_json(str(Path(out).resolve()))

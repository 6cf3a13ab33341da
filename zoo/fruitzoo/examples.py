"""What a grader remembers of the photos that taught it a fruit: their features, never their pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import safetensors.numpy
from msgspec.structs import replace

from fruitzoo.augment import vary
from fruitzoo.checks.blur import sharpness, spoil
from fruitzoo.data.labelled import Labelled
from fruitzoo.data.splits import fingerprint
from fruitzoo.errors import FruitzooError
from fruitzoo.progress import track
from fruitzoo.runtimes import Runtime
from fruitzoo.scale import Scale, find
from fruitzoo.threads import map_batches


class Record(msgspec.Struct, frozen=True):
    name: str  # the file's folder and name, to point the user to it
    fingerprint: str
    stage: str
    group: str | None
    sharpness: float
    spoiled_sharpness: float
    trained_on: bool  # then its features flatter the encoder, and cannot calibrate a head


@dataclass(frozen=True)
class Example:
    record: Record
    features: np.ndarray  # C×D: the photo, then its augmented copies


def record_of(photo: Labelled, pixels: np.ndarray, stage: str, trained_on: bool = False) -> Record:
    name = "/".join(photo.name.replace("\\", "/").split("/")[-2:]).encode(errors="backslashreplace").decode()
    good, spoiled = sharpness(np.stack([pixels, spoil(pixels)])).tolist()
    return Record(name, fingerprint(pixels), stage, photo.group, good, spoiled, trained_on)


def encode(
    runtime: Runtime,
    photos: Sequence[Labelled],
    pixels: Iterable[np.ndarray],
    stages: Sequence[str],
    trained_on: Sequence[bool] | None = None,
) -> list[Example]:
    """Run the photos of one fruit through the encoder. The fewer there are, the more copies each gets."""
    copies = int(np.clip(500 // len(photos), 1, 4))

    def run(batch: list[tuple[int, np.ndarray]]) -> list[Example]:
        examples = []
        for place, image in batch:
            record = record_of(photos[place], image, stages[place], bool(trained_on and trained_on[place]))
            rng = np.random.default_rng(int(record.fingerprint, 16))
            features = runtime(np.stack([image, *(vary(image, rng) for _ in range(copies))])).features
            examples.append(Example(record, features))
        return examples

    return list(track(map_batches(run, enumerate(pixels), 4), f"Learning {photos[0].fruit}", len(photos)))


def add(old: Sequence[Example], new: Sequence[Example]) -> list[Example]:
    """One example for each distinct photo. A photo that is taught again takes its new label."""
    distinct: dict[str, Example] = {}
    for example in new:
        first = distinct.setdefault(example.record.fingerprint, example).record
        if first.stage != example.record.stage:
            raise FruitzooError(
                f"{first.name} and {example.record.name} are one photo, labelled both {first.stage} and "
                f"{example.record.stage}. Keep one of them."
            )
    return list(({example.record.fingerprint: example for example in old} | distinct).values())


def respelled(examples: Sequence[Example], scale: Scale) -> list[Example]:
    """The examples, with their stages spelled as on `scale`."""
    return [Example(replace(e.record, stage=find(e.record.stage, scale)), e.features) for e in examples]


def dump_examples(fruits: dict[str, list[Example]]) -> bytes:
    tensors = {}
    for fruit, examples in fruits.items():
        records = msgspec.json.encode([example.record for example in examples])
        tensors[f"{fruit}/records"] = np.frombuffer(records, np.uint8)
        tensors[f"{fruit}/copies"] = np.array([len(example.features) for example in examples])
        tensors[f"{fruit}/features"] = np.concatenate([example.features for example in examples])
    return safetensors.numpy.save(tensors)


def parse_examples(data: bytes) -> dict[str, list[Example]]:
    tensors = safetensors.numpy.load(data)
    fruits = {}
    for fruit in {key.rpartition("/")[0] for key in tensors}:
        records = msgspec.json.decode(tensors[f"{fruit}/records"].tobytes(), type=list[Record])
        features = np.split(tensors[f"{fruit}/features"], np.cumsum(tensors[f"{fruit}/copies"])[:-1])
        fruits[fruit] = [Example(*pair) for pair in zip(records, features, strict=True)]
    return fruits

"""What every backbone must do. A line in the registry enrols one."""

import json
from pathlib import Path

import pytest
import torch
import yaml

import fruitzoo
import small
from fruitzoo.models import BACKBONES

ROOT = Path(__file__).parents[3]
SCALE = ["green", "red", "brown"]  # neither standard nor in alphabetical order


def config_for(backbone, folder):
    if backbone == "own":
        return ROOT / "examples/own_backbone.yaml"
    model = {
        "class_path": BACKBONES[backbone].__name__,
        "init_args": {**small.settings(backbone), "inner_step": "SecondOrder"},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump({"model": model}))
    return folder / "config.yaml"


@pytest.mark.parametrize("backbone", [*BACKBONES, "own"])
@pytest.mark.usefixtures("tiny_siglip")
def test_fit_resume_save_load_export_and_grade(backbone, cli, lesson, plum, tmp_path):
    data = lesson(dict(zip(SCALE, ["unripe", "ripe", "bad"], strict=True)))
    fit = ["fit", "--config", config_for(backbone, tmp_path), "--data.path", data, "--data.scale", ",".join(SCALE)]
    fit += ["--data.episodes=2", "--data.copies=1", "--data.shots=2"]
    whole, broken, exported = (tmp_path / name for name in ("whole", "broken", "exported"))

    assert cli(*fit, "--out", broken, "--trainer.max_epochs=1").code == 0
    assert cli("fit", "--out", broken, "--resume", "--overwrite", "--trainer.max_epochs=2").code == 0
    assert cli(*fit, "--out", whole, "--trainer.max_epochs=2").code == 0
    assert (broken / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()

    assert cli("export", whole, "--to", "onnx", "--out", exported).code == 0
    plum.save(tmp_path / "plum.jpg")
    torch.manual_seed(1)  # nothing that loading leaves random may matter
    (expected,) = fruitzoo.load(whole).grade(tmp_path / "plum.jpg")
    grade = json.loads(cli("grade", exported, tmp_path / "plum.jpg", "--format=jsonl").out)["grades"]["ripeness"]
    assert list(grade["probabilities"]) == SCALE
    assert grade["probabilities"] == pytest.approx(expected.grade.probabilities, abs=1e-4)

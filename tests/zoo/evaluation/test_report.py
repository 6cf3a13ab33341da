import re
import shutil

import pytest

from fruitzoo import Sample
from fruitzoo.evaluation.metrics import Outcome
from fruitzoo.evaluation.report import calibration, referral, worst


def outcome(guess, confidence):
    return Outcome(("a", "b", "c"), 0, guess, True, True, 1, confidence, Sample([b""]))


def test_the_plots_and_the_worst_mistakes():
    outcomes = [outcome(0, 0.9)] * 20 + [outcome(0, 0.5)] * 8 + [outcome(1, 0.55)] * 11 + [outcome(2, 0.4)]
    assert calibration(outcomes) == [pytest.approx((0.9, 1)), pytest.approx((0.5225, 0.4))]
    assert (referral(outcomes)[0], referral(outcomes)[-1]) == ((0.9, 1), (0, 0.7))
    assert [o.guess for o in worst(outcomes)] == [2, *[1] * 11]


def test_the_report_stands_alone_keeps_names_as_text_and_warns_of_training_photos(cli, orchard_folder, drawn, tmp_path):
    shutil.copy(drawn / "plum/bad/0.jpg", tmp_path / "<script>.jpg")  # renamed, and labelled wrongly
    (tmp_path / "t.csv").write_text(f"path,stage\n<script>.jpg,unripe\n{drawn}/plum/ripe/5.jpg,ripe\n")
    run = cli("evaluate", orchard_folder, tmp_path / "t.csv", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert all("1 of the 2 scored samples were in the grader" in text for text in (page, run.err))
    assert ("<script>" in page, "&lt;script&gt;.jpg" in page, page.count("<svg")) == (False, True, 2)
    assert [link[:22] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/jpeg;base64"]
    assert "training data" not in cli("evaluate", orchard_folder, drawn).err


def test_a_mango_report_has_each_target(cli, pears, crate, tmp_path):
    assert cli("evaluate", pears, crate, "--report", tmp_path / "r.html").code == 0
    assert re.findall("<h2>(.*)</h2>", (tmp_path / "r.html").read_text()) == ["ripeness", "grade"]
    assert cli("evaluate", pears, crate, "--report", crate).code == 2

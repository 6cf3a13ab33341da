from datetime import date, timedelta

import numpy as np
import pytest

from fruitzoo import FruitzooError, Grade, Sample
from fruitzoo.mango.advice import read_adviser
from fruitzoo.mango.prices import forecast, read_prices

TARGETS = {"ripeness": ("unripe", "ripe"), "grade": ("P", "1", "2")}
LIST = "Grade;Price per kg\np;20,00\n1;12,50\n2;8\n"


def advise(adviser, ripeness="unripe", sure=True, **sample):
    grades = {
        "ripeness": Grade(ripeness, 0.9, sure, [ripeness], {}),
        "grade": Grade("1", 0.6, False, ["1"], {"P": 0.1, "1": 0.6, "2": 0.3}),
    }
    return adviser.advise(grades, Sample([b""], weight_g=500, **sample))


@pytest.fixture
def file(tmp_path):
    def write(text, name="prices.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def history(weekly):
    rng, rows = np.random.default_rng(0), ["date,grade,price_per_kg"]
    for week in rng.permutation(30).tolist():
        day = date(2026, 1, 5) + timedelta(weeks=week)
        rows += [
            f"{day:%d/%m/%Y},{g},{p * weekly**week * rng.normal(1, 0.002):.2f}" for g, p in (("P", 20), (1, 12), (2, 8))
        ]
    return "\n".join(rows)


def test_with_no_prices_it_advises_on_handling_and_names_no_figure():
    adviser = read_adviser(TARGETS)
    advice = [advise(adviser), advise(adviser, "ripe", asking=5), advise(adviser, "ripe", sure=False)]
    assert [one.action for one in advice] == ["hold", "sell", "hold"]
    assert all((one.value, one.asking, one.forecast) == (None, None, None) for one in advice)
    with pytest.raises(FruitzooError, match="needs a price list"):
        read_adviser(TARGETS, asking=10)


def test_the_value_is_expected_over_grades_and_compared_with_the_asking_price(file):
    adviser = read_adviser(TARGETS, prices=file(LIST), asking=11)
    buy, reject = advise(adviser), advise(adviser, asking=12)
    assert (buy.action, buy.value, buy.asking, buy.forecast) == ("buy", 0.5 * (2 + 7.5 + 2.4), 5.5, None)
    assert (reject.action, reject.reason) == ("reject", "The asking price of 6.00 is above its expected value of 5.95.")


@pytest.mark.parametrize(("weekly", "action"), [(1.03, "hold"), (0.97, "sell")])
def test_a_history_in_any_order_gives_a_forecast(weekly, action, file):
    advice = advise(read_adviser(TARGETS, prices=file(history(weekly))))
    assert (advice.action, advice.forecast / advice.value) == (action, pytest.approx(weekly, abs=0.01))
    assert advice.forecast_interval[0] < advice.forecast < advice.forecast_interval[1]


def test_smoothing_is_used_only_where_it_beats_the_last_price():
    rng = np.random.default_rng(0)
    noisy = forecast(10 * np.exp(rng.normal(0, 0.1, 60)))
    assert (noisy.smoothing_error < noisy.same_as_last_error, noisy.price) == (True, pytest.approx(10, abs=0.5))
    jumped = forecast([*(10 * np.exp(rng.normal(0, 0.1, 20))), *[20] * 10])
    assert (jumped.smoothing_error > jumped.same_as_last_error, jumped.price) == (True, pytest.approx(20))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("grade,price\nP,20\n1,12", "no price for grade 2"),
        (LIST + "3;5", "row 5: the grade '3'"),
        (LIST + "2;9", "second price"),
    ],
)
def test_no_price_is_made_up_or_dropped(text, cause, file):
    with pytest.raises(FruitzooError, match=cause):
        read_prices(file(text), "grade", TARGETS["grade"])


def test_the_users_rules_replace_the_default_ones_and_are_checked(file):
    rules = "rules:\n- {when: {grade: [1, 2]}, action: reject, reason: 'Grade {grade} is not exported.'}"
    assert advise(read_adviser(TARGETS, file(rules, "r.yaml"))).reason == "Grade 1 is not exported."
    for wrong in (rules.replace("[1, 2]", "[3]"), rules.replace("{grade}", "{cost}"), rules.replace("reject", "eat")):
        with pytest.raises(FruitzooError, match=r"r\.yaml"):
            read_adviser(TARGETS, file(wrong, "r.yaml"))

"""Buy, sell, hold or reject: the first of the user's rules that holds for a fruit's grades and value."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from fruitzoo.configs import read_config
from fruitzoo.errors import FruitzooError
from fruitzoo.mango.prices import Price, read_prices
from fruitzoo.results import Action, Advice, Grade
from fruitzoo.sample import Sample
from fruitzoo.scale import Scale, find

RULES = Path(__file__).with_name("advice.yaml")

_FIELD = re.compile(r"\{(\w+)\}")


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    action: Action
    reason: str
    when: dict[str, list[str | int] | str | int] = {}

    def conditions(self) -> dict[str, list[str]]:
        return {key: [*map(str, wanted if isinstance(wanted, list) else [wanted])] for key, wanted in self.when.items()}


class _Rules(Struct, forbid_unknown_fields=True):
    rules: list[Rule]


@dataclass(frozen=True)
class Adviser:
    rules: list[Rule]
    priced: str  # the target that prices depend on
    prices: Mapping[str, Price] | None
    asking: float | None  # a kilogram, for samples that have none

    def advise(self, grades: Mapping[str, Grade], sample: Sample) -> Advice | None:
        value = asking = forecast = interval = None
        facts = {target: [grade.label] for target, grade in grades.items()}
        facts["doubtful"] = [target for target, grade in grades.items() if not grade.sure]
        if self.prices and sample.weight_g:
            kilos = sample.weight_g / 1000
            shares = [(kilos * share, self.prices[stage]) for stage, share in grades[self.priced].probabilities.items()]
            value = round(sum(share * price.latest for share, price in shares), 2)
            if per_kilo := sample.asking or self.asking:
                asking = round(kilos * per_kilo, 2)
                facts["asking"] = ["over" if asking > value else "under"]
            if len(ahead := [(share, price.forecast) for share, price in shares if price.forecast]) == len(shares):
                forecast, low, high = (
                    round(sum(s * getattr(f, end) for s, f in ahead), 2) for end in ("price", "low", "high")
                )
                interval, facts["trend"] = (low, high), ["rising"] * (low > value) + ["falling"] * (high < value)

        figures = {"value": value, "asking": asking, "forecast": forecast}
        words = {name: f"{figure:.2f}" for name, figure in figures.items() if figure is not None}
        words |= {target: grade.label for target, grade in grades.items()}
        for rule in self.rules:
            holds = all(
                any(find(one, facts.get(key, ())) for one in wanted) for key, wanted in rule.conditions().items()
            )
            if holds and set(_FIELD.findall(rule.reason)) <= set(words):
                reason = _FIELD.sub(lambda field: words[field[1]], rule.reason)
                return Advice(rule.action, reason, value, asking, forecast, interval)
        return None


def read_adviser(
    targets: Mapping[str, Scale],
    rules: str | os.PathLike[str] | None = None,
    prices: str | os.PathLike[str] | None = None,
    asking: float | None = None,
) -> Adviser:
    """A default rule about a target or stage that the grader lacks never holds. The user's own is refused."""
    if asking is not None and (prices is None or not asking > 0):
        raise FruitzooError("An asking price is a number above zero, and needs a price list to be compared with.")
    found = read_config(Path(rules or RULES), _Rules).rules
    known = {**targets, "doubtful": tuple(targets), "asking": ("under", "over"), "trend": ("rising", "falling")}
    for number, rule in enumerate(found if rules else [], start=1):
        for key, wanted in rule.conditions().items():
            if key not in known or not all(find(one, known[key]) for one in wanted):
                options = ", ".join(known.get(key, known))
                raise FruitzooError(
                    f"{rules}, rule {number}: {key}: {', '.join(wanted)} is not known. Choose from {options}."
                )
        if odd := set(_FIELD.findall(rule.reason)) - {*targets, "value", "asking", "forecast"}:
            raise FruitzooError(f"{rules}, rule {number}: there is no {{{min(odd)}}} to put in the reason.")
    priced = "grade" if "grade" in targets else list(targets)[-1]
    return Adviser(found, priced, None if prices is None else read_prices(prices, priced, targets[priced]), asking)

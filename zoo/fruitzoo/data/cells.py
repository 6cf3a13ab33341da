"""Numbers, weights and dates, as people type them. What could be read two ways is refused."""

import re
from collections.abc import Sequence
from datetime import date, datetime

from fruitzoo.data.tables import Row
from fruitzoo.errors import FruitzooError

_GRAMS = {"g": 1, "gram": 1, "grams": 1, "kg": 1000}
_THREE_DIGITS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # a decimal mark, or one for thousands
_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(?:\d{2}|\d{4})\b")


def _number(text: str, decimal: str | None) -> float | None:
    """`decimal` is the mark to assume where three digits follow the only one. Returns None if it is no number."""
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", text)
    if re.fullmatch(r"\d([.,]\d+)?[eE][+-]\d\d", text):  # a spreadsheet's scientific format
        return float(text.replace(",", "."))
    if not re.fullmatch(r"[\d.,]*\d", text):
        return None
    marks = re.findall("[.,]", text)
    if doubtful := _THREE_DIGITS.fullmatch(text):
        mark = doubtful[1] if doubtful[1] == decimal else None
    else:
        mark = marks[-1] if marks and marks.count(marks[-1]) == 1 else None
    whole, _, fraction = text.rpartition(mark) if mark else (text, "", "")
    if not re.fullmatch(r"\d*|\d{1,3}([.,]\d{3})+", whole):
        return None
    return float(f"0{re.sub('[.,]', '', whole)}.{fraction}")


def parse_weight(text: str, unit: str | None = None) -> float:
    """Grams, from "450g", "0.45kg" or "0,45 kg". `unit` is that of a bare number."""
    digits, given = re.fullmatch(r"(.*?)\s*([a-z]*)", text.strip().lower(), re.DOTALL).groups()  # type: ignore[union-attr]
    unit = given or unit
    # No fruit weighs a tonne or is weighed to the milligram, so 1,200 is 1.2 kg in either unit.
    number = _number(digits, digits[-4:-3] if unit == "kg" else None)
    if number and unit is None:
        raise FruitzooError(f"The weight {text!r} has no unit. Write it as {digits}g or {digits}kg.")
    if not number or unit not in _GRAMS:
        raise FruitzooError(f"{text!r} is not a weight. Write it as 450g or 0.45kg.")
    return round(number * _GRAMS[unit], 6)


def parse_price(text: str, decimal: str | None = None) -> float:
    """A currency's sign or code may stand on either side."""
    digits = _without_currency(text)
    if decimal is None and _THREE_DIGITS.fullmatch(digits):
        raise FruitzooError(f"The price {text!r} could hold a decimal mark or a thousands mark. Leave out the latter.")
    if not (price := _number(digits, decimal)):
        raise FruitzooError(f"{text!r} is not a price. Write a number above zero, such as 12.50.")
    return price


def _without_currency(text: str) -> str:
    return re.sub(r"^([^\W\d]+\.|[^\d.,(−-]+)\s*|\s*([^\W\d]{2,3}\.?|[^\w.,)%])?\s*(/\s*kg)?$", "", text.strip())


def prices_in(rows: Sequence[Row], column: str) -> list[float]:
    """The column's other cells tell which its decimal mark is."""
    cells = [_without_currency(row.cells[column]) for row in rows]
    marks = {found[1] for cell in cells if (found := re.search(r"([.,])(\d{1,2}|\d{4,})$", cell))}
    prices = []
    for row in rows:
        with row.blamed():
            prices.append(parse_price(row.cells[column], min(marks) if len(marks) == 1 else None))
    return prices


def dates_in(rows: Sequence[Row], column: str) -> list[date]:
    """Whether the day or the month comes first is told by a number above 12, anywhere in the column."""
    from dateutil import parser

    numeric = [(row, found) for row in rows if (found := _NUMERIC_DATE.match(row.cells[column]))]
    day_first = [row for row, found in numeric if int(found[1]) > 12 or (found[2] == "." and int(found[3]) <= 12)]
    month_first = [row for row, found in numeric if int(found[3]) > 12]
    if day_first and month_first:
        raise FruitzooError(
            f"{day_first[0]} puts the day first, and row {month_first[0].number} the month. Use one way."
        )
    if not (day_first or month_first) and (torn := [row for row, found in numeric if int(found[1]) != int(found[3])]):
        raise FruitzooError(
            f"{torn[0]}: {torn[0].cells[column]} could have the day or the month first. Write dates as 2026-03-31."
        )

    dates = []
    for row in rows:
        text = row.cells[column]
        first = bool(day_first and _NUMERIC_DATE.match(text))
        try:
            # A part that the cell lacks is taken from the default, so two defaults show it up.
            one, other = (
                parser.parse(text, dayfirst=first, default=datetime(year, year % 10, 1)) for year in (2001, 2002)
            )
        except (ValueError, OverflowError):
            one = other = None
        if one is None or one != other:
            raise FruitzooError(f"{row}: {text!r} is not a date. Write it as 2026-03-31.")
        dates.append(one.date())
    return dates

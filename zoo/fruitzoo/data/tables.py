"""CSV and Excel tables, as people really save them."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fruitzoo.errors import FruitzooError, some_of
from fruitzoo.scale import spelling

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLES = WORKBOOKS | {".csv", ".tsv", ".txt"}

_HEADER_WITHIN = 50  # rows of title and notes that may stand above the header


class NoHeader(FruitzooError):
    """The table lacks a column that is required."""


@dataclass(frozen=True)
class Row:
    """The cells of the wanted columns that the table has, stripped of stray spaces."""

    table: Path
    number: int
    cells: dict[str, str]

    def __str__(self) -> str:
        return f"{self.table}, row {self.number}"

    def path(self, column: str) -> Path:
        """Relative to the table, or absolute."""
        return self.table.parent / self.cells[column].replace("\\", "/")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Say in which row a mistake is."""
        try:
            yield
        except FruitzooError as error:
            raise FruitzooError(f"{self}: {error}") from None


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    headings: Mapping[str, str] | None = None,
    also: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[Row]:
    """Yield each row under the first header that has all `required` columns.

    Args:
        headings: The table's own heading for a column, where it has another.
        also: Other usual headings for a column.
    """
    names = [*required, *optional]
    if unknown := set(headings or ()) - set(names):
        raise FruitzooError(f"There is no column {some_of(sorted(unknown))}. Map one of: {', '.join(names)}.")
    headings, also = headings or {}, also or {}
    wanted = {spelling(text): name for name in names if name not in headings for text in (name, *also.get(name, ()))}
    wanted |= {spelling(text): name for name, text in headings.items()}
    required = list(dict.fromkeys([*required, *headings]))
    widest: list[str] = []
    try:
        for grid in _grids(path):
            rows = enumerate(grid, start=1)
            for _, cells in islice(rows, _HEADER_WITHIN):
                header = [wanted.get(spelling(cell)) for cell in cells]
                if all(name in header for name in required):
                    yield from _body(path, header, rows)
                    return
                widest = max(widest, [cell for cell in cells if cell.strip()], key=len)
    except (OSError, csv.Error) as error:
        raise FruitzooError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from error
    raise NoHeader(
        f"{path} has no header with the columns {', '.join(headings.get(n, n) for n in required)}. "
        f"It starts with: {some_of(widest, 8) or 'nothing'}. Map other headings like this: --column stage=Grade."
    )


def _body(path: Path, header: list[str | None], rows: Iterator[tuple[int, list[str]]]) -> Iterator[Row]:
    columns = {name: place for place, name in enumerate(header) if name}
    if repeated := [name for name in columns if header.count(name) > 1]:
        raise FruitzooError(f"{path} has the column {repeated[0]} twice. Rename or delete one.")
    for number, cells in rows:
        cells = [cell.strip() for cell in cells] + [""] * (len(header) - len(cells))
        row = Row(path, number, {name: cells[place] for name, place in columns.items()})
        if any(cells[len(header) :]):
            raise FruitzooError(f"{row} has more cells than the header. Quote cells that hold the separator.")
        if any(cells):
            yield row


def _grids(path: Path) -> Iterator[Iterator[list[str]]]:
    """Each way to see the file as rows of cells: a workbook's sheets, or a text's separators."""
    if path.suffix.lower() in WORKBOOKS:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with CalamineWorkbook.from_path(path) as workbook:
                for name in workbook.sheet_names:
                    sheet = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
                    yield ([_text(cell) for cell in cells] for cells in sheet)
        except CalamineError as error:
            raise FruitzooError(f"{path} is not a readable workbook: {error}. Save it again.") from error
        return

    from charset_normalizer import from_bytes

    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise FruitzooError(f"{path} is not text that can be read. Save it as CSV UTF-8.")
    # The separator that parts the top of the file most is tried first.
    top = "".join(islice(io.StringIO(str(text), newline=""), _HEADER_WITHIN))
    for separator in sorted(",;\t|", key=top.count, reverse=True):
        yield csv.reader(io.StringIO(str(text), newline=""), delimiter=separator, skipinitialspace=True)


def _text(cell: object) -> str:
    """A workbook stores the grade 1 as 1.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

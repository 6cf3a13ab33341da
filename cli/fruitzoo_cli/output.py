"""Text for terminals and spreadsheets, in which a user's names stay text."""

import logging
import sys
from collections.abc import Sequence


def say(message: str) -> None:
    """Messages go to standard error, so that standard output holds only results."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show_notes() -> None:
    """Say what the library logs: stray files, and the progress of a study."""
    log = logging.getLogger("fruitzoo")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def line(cells: Sequence[object], widths: Sequence[int]) -> str:
    texts = (printable("" if cell is None else str(cell)) for cell in cells)
    return "  ".join(text.ljust(width) for text, width in zip(texts, widths, strict=True)).rstrip()


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print(line(row, widths))


def percent(share: float | None, digits: int = 1) -> str:
    return "-" if share is None else f"{share:.{digits}%}"

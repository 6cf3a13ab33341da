"""Run each as `python -m benchmarks.NAME`, with `FRUITZOO_DATA` set. docs/benchmarks.md has the figures."""

import os
from collections.abc import Sequence
from pathlib import Path


def data_folder() -> Path:
    if "FRUITZOO_DATA" not in os.environ:
        raise SystemExit("Set FRUITZOO_DATA to the folder that holds ripeness, avocado, harumanis and phone.")
    return Path(os.environ["FRUITZOO_DATA"]).resolve()


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(title: str, cells: Sequence[str]) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" * len(cells) + "|")

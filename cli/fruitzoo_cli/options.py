"""Arguments that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a zoo name, a grader's folder, or hf://owner/name")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="<stage>/*.jpg, <fruit>/<stage>/*.jpg, or a table with path and stage columns",
    )
    add_columns(parser)


def add_columns(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        dest="columns",
        action="append",
        default=[],
        type=_pair,
        metavar="NAME=HEADING",
        help="a table's own heading for a column, such as stage=Grade; may be repeated",
    )


def add_destination(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder for the new grader")
    parser.add_argument("--overwrite", action="store_true", help="replace a grader that is already there")


def _pair(text: str) -> tuple[str, str]:
    name, _, heading = text.partition("=")
    if not heading:
        raise ArgumentTypeError(f"{text!r} is not NAME=HEADING, such as stage=Grade")
    return name.strip().lower(), heading

"""`fruitzoo grade`"""

import csv
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from typing import get_args

from fruitzoo.card import Card
from fruitzoo.data.inputs import samples
from fruitzoo.decision import CHECKS
from fruitzoo.evaluation.summary import summarise
from fruitzoo.grader import load
from fruitzoo.progress import track
from fruitzoo.results import Result, Status
from fruitzoo.sample import parse_box
from fruitzoo_cli import options
from fruitzoo_cli.output import inert, line, percent, print_table, say


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a photo, a folder, or a table with a path column")
    parser.add_argument("--fruit", metavar="NAME", help="which fruit it is (default: the nearest taught one)")
    parser.add_argument("--box", metavar="x0,y0,x1,y1", help="grade only this part of each photo, in pixels")
    parser.add_argument("--summary", action="store_true", help="print each folder's stage shares instead")
    parser.add_argument("--format", choices=["table", "csv", "jsonl"], default="table")
    parser.add_argument("--min-confidence", type=float, metavar="P", help="below this a result is unsure")
    parser.add_argument(
        "--skip-check", action="append", default=[], choices=CHECKS, help="turn a check off; may be repeated"
    )
    options.add_columns(parser)


def run(args: Namespace) -> int:
    grader = load(args.model)
    results: Iterable[Result] = grader.stream(
        samples(args.inputs, dict(args.columns)),
        fruit=args.fruit,
        box=parse_box(args.box) if args.box else None,
        min_confidence=args.min_confidence,
        skip_checks=args.skip_check,
    )
    if args.summary or not sys.stdout.isatty():  # otherwise the results themselves show the progress
        results = track(results, "Grading")
    errors = 0

    def counted() -> Iterator[Result]:
        nonlocal errors
        for result in results:
            errors += result.status == "error"
            if result.status == "error" and args.summary:
                say(f"{result.id}: {result.problems[0].message}")
            yield result
            sys.stdout.flush()

    if args.summary:
        _print_summary(counted(), args.format)
    elif args.format == "jsonl":
        for result in counted():
            print(json.dumps(result.to_dict()))
    elif args.format == "csv":
        _print_csv(counted(), grader.card)
    else:
        _print_lines(counted(), grader.card, args.fruit)
    return 1 if errors else 0


def _stages(card: Card) -> list[str]:
    return list(dict.fromkeys(stage for scale in card.scales().values() for stage in scale))


def _print_lines(results: Iterable[Result], card: Card, fruit: str | None) -> None:
    """Widths come from the card, so that each line can be printed at once. Advice is given once, at the end."""
    header = ["status", "fruit", card.target, "confidence", "photo"]
    fruits, labels = ["fruit", fruit or "", *card.fruits], [card.target, *_stages(card)]
    widths = [6, max(map(len, fruits)), max(map(len, labels)), 10, 0]
    advice: dict[str, str] = {}
    for place, result in enumerate(results):
        if not place:
            print(line(header, widths))
        if result.status == "error":
            notes = [problem.message for problem in result.problems]
        else:
            notes = [problem.code for problem in result.problems]
            advice = {problem.code: problem.message for problem in result.problems} | advice
        photo = f"{result.id}  ({', '.join(notes)})" if notes else result.id
        print(line([result.status, result.fruit, result.label, percent(result.confidence, 0), photo], widths))
    for code, message in advice.items():
        say(f"{code}, for example: {message}")


def _print_csv(results: Iterable[Result], card: Card) -> None:
    stages, writer = _stages(card), csv.writer(sys.stdout, lineterminator="\n")
    header = [
        "id",
        "status",
        "fruit",
        "label",
        "confidence",
        "plausible",
        *(f"p_{s}" for s in stages),
        "problems",
        "grader",
    ]
    for place, result in enumerate(results):
        if not place:
            writer.writerow(header)
        grade = result.grade
        answer = [grade.label, round(grade.confidence, 4), "|".join(grade.plausible)] if grade else [None] * 3
        shares = {stage: round(share, 4) for stage, share in grade.probabilities.items()} if grade else {}
        problems = " ".join(f"{problem.code}: {problem.message}" for problem in result.problems)
        writer.writerow(
            inert(
                [
                    result.id,
                    result.status,
                    result.fruit,
                    *answer,
                    *map(shares.get, stages),
                    problems,
                    result.grader,
                ]
            )
        )


def _print_summary(results: Iterable[Result], form: str) -> None:
    lots = summarise(results)
    if form == "jsonl":
        for lot in lots:
            print(json.dumps(vars(lot)))
        return
    stages = list(dict.fromkeys(stage for lot in lots for stage in lot.shares))
    rows: list[list[object]] = [["folder", "photos", *stages, *get_args(Status)]]
    for lot in lots:
        shares = [lot.shares.get(stage, 0.0) for stage in stages]
        cells = [round(share, 4) if form == "csv" else percent(share, 0) for share in shares]
        rows.append([lot.folder, lot.photos, *cells, *lot.statuses.values()])
    if form == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(inert, rows))
    else:
        print_table(rows)

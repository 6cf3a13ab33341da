"""`fruitzoo evaluate`"""

import json
from argparse import ArgumentParser, Namespace

from fruitzoo.evaluation import Evaluation, evaluate
from fruitzoo.grader import load
from fruitzoo_cli import options
from fruitzoo_cli.output import percent, print_table, say


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser)
    parser.add_argument("--split", metavar="NAME", help="the split to score, or all (default: test)")
    parser.add_argument("--fruit", metavar="NAME", help="the data's fruit, or the one to take from it")
    parser.add_argument("--format", choices=["table", "json"], default="table")


def run(args: Namespace) -> int:
    scores = evaluate(load(args.model), args.data, split=args.split, fruit=args.fruit, columns=dict(args.columns))
    if args.format == "json":
        print(json.dumps(scores.to_dict(), indent=2))
    else:
        _print(scores)
    for result in scores.errors:
        say(f"Not scored: {result.id}: {result.problems[0].message}")
    return 1 if scores.errors else 0


def _print(scores: Evaluation) -> None:
    parts = list(scores.fruits.items())
    if len(parts) > 1:
        parts.append(("overall", scores.overall))
    rows: list[list[object]] = [
        ["fruit", "photos", "accuracy", "within one", "stage error", "kappa", "graded", "right if graded"]
    ]
    for name, m in parts:
        kappa = "-" if m.quadratic_kappa is None else f"{m.quadratic_kappa:.2f}"
        accuracies, graded = (
            map(percent, (m.accuracy, m.within_one)),
            map(percent, (m.graded_share, m.graded_accuracy)),
        )
        rows.append([name, m.photos, *accuracies, f"{m.mean_stage_error:.2f}", kappa, *graded])
    print_table(rows)
    print(f"\nMean accuracy over fruits: {percent(scores.mean_accuracy)}")

    for name, m in parts:
        print()
        rows = [[name, "photos", "precision", "recall", "F1", "read as:", *(s.stage for s in m.stages)]]
        for s, counts in zip(m.stages, m.confusion, strict=True):
            rows.append([s.stage, s.photos, *map(percent, (s.precision, s.recall, s.f1)), "", *counts])
        print_table(rows)

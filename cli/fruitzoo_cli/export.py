"""`fruitzoo export`"""

from argparse import ArgumentParser, Namespace

from fruitzoo.folder import check_destination
from fruitzoo.grader import load
from fruitzoo_cli import options
from fruitzoo_cli.output import say
from fruitzoo_export import to_onnx


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--to", choices=["onnx"], default="onnx")
    options.add_destination(parser)
    parser.add_argument("--fruit", metavar="NAME", help="keep only this fruit's head")


def run(args: Namespace) -> int:
    check_destination(args.out, args.overwrite)
    grader = load(args.model)
    to_onnx(grader.only(args.fruit) if args.fruit else grader).save(args.out, overwrite=args.overwrite)
    say(f"Saved {args.out}. Its model.onnx stands alone.")
    return 0

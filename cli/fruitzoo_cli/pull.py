"""`fruitzoo pull`"""

from argparse import ArgumentParser, Namespace

from fruitzoo.folder import check_destination, write_folder
from fruitzoo.hub import pull
from fruitzoo.kinds import load
from fruitzoo_cli import options
from fruitzoo_cli.output import say


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_destination(parser)


def run(args: Namespace) -> int:
    check_destination(args.out, args.overwrite)
    write_folder(pull(load(args.model).contents), args.out, args.overwrite)
    say(f"Saved {args.out}. It needs no network.")
    return 0

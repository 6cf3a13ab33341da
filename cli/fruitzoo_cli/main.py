"""Find the command, import only that, and turn a user's mistake into one message."""

import io
import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module

from fruitzoo.errors import FruitzooError, needs_extra

COMMANDS = {
    "models": "List the zoo's graders and recipes.",
    "grade": "Grade photos.",
    "adapt": "Teach a grader a new fruit from a few photos a stage.",
    "evaluate": "Score a grader on labelled photos.",
    "fit": "Train a network with Lightning, and save it as a grader.",
    "validate": "Score a checkpoint on the validation photos.",
    "test": "Score a checkpoint on the test photos.",
    "predict": "Print a checkpoint's answers for the test photos.",
    "export": "Write a grader that runs without torch.",
    "pull": "Copy a grader with all that it needs, for a machine with no network.",
}
_LIGHTNING = ("fit", "validate", "test", "predict")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if all went well, 1 if some photos could not be read, and 2 if the call was wrong."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name can be any bytes
    try:
        code = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails to flush it again
        return 141
    except (FruitzooError, OSError) as error:
        print(f"fruitzoo: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return code


def _dispatch(argv: list[str]) -> int:
    listing = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    parser = ArgumentParser(
        "fruitzoo",
        usage="%(prog)s COMMAND [--help] ...",
        description=f"Grade fruit from photos, on your own machine.\n\ncommands:\n{listing}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the above")
    command = parser.parse_args(argv[:1] or ["--help"]).command

    if command in _LIGHTNING:
        with needs_extra("train", f"`fruitzoo {command}`"):
            from fruitzoo_cli import fit
        return fit.run(argv)
    module = import_module(f"fruitzoo_cli.{command}")
    parser = ArgumentParser(f"fruitzoo {command}", description=COMMANDS[command])
    module.configure(parser)
    return module.run(parser.parse_intermixed_args(argv[1:]))

"""`python -m benchmarks`: measure, and print the tables of docs/ as Markdown."""

import argparse
import re
import signal
import sys
from pathlib import Path

from benchmarks.contest import DEVICES
from benchmarks.operation_table import VARIANTS, operations, variant
from benchmarks.processes import THREAD_COUNTS, Failure
from benchmarks.program_tables import fixed, gradcheck, launches, programs, scaling, seeds, startup
from benchmarks.step_tables import compiled, endurance, inference, networks, steps
from benchmarks.sweep import sweep

TABLES = {
    table.__name__: table
    for table in (
        *(sweep, steps, compiled, inference, networks, operations),
        *(programs, gradcheck, startup, endurance, scaling, launches, seeds, fixed),
    )
}


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def pattern(text):
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def parse(words=None):
    described = "\n".join(f"  {name:<10} {table.__doc__}" for name, table in TABLES.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks", epilog=f"tables:\n{described}", formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("tables", nargs="*", default=["sweep"], help="default: sweep")
    add("--only", type=pattern, default="", metavar="REGEX", help="choose models or programs")
    add("--rounds", type=positive, help="how many turns each contender takes")
    add("--threads", type=positive, nargs="+", default=THREAD_COUNTS, metavar="N", help="default: one, and every core")
    add = parser.add_argument_group("sweep").add_argument
    add("--quick", action="store_true", help="fewer sizes, shorter turns and no torch.compile: under a minute")
    add("--out", type=Path, default=Path("build/benchmarks"), metavar="DIR", help="default: %(default)s")
    add = parser.add_argument_group("sweep and networks").add_argument
    add("--contenders", type=pattern, default="", metavar="REGEX", help="such as 'minigrad|PyTorch$'")
    add("--device", choices=DEVICES, help="default: both for the sweep, and cpu for networks")
    add("--pipelined", action="store_true", help="read only a turn's last loss, so that a GPU need not be waited for")
    add = parser.add_argument_group("operations").add_argument
    add("--seed", type=int, default=0, help="draws the shapes")
    add("-k", dest="text", default="", help="only the operations whose code has this text")
    add("--variants", type=variant, nargs="+", default=VARIANTS, metavar="V", help=variant.__doc__)
    add("--every-row", action="store_true", help="not only one row of tests/table.py for each function")
    add("--worst", type=positive, default=40, metavar="N", help="how many to list; default: %(default)s")
    args = parser.parse_args(words)
    if unknown := set(args.tables) - set(TABLES):
        parser.error(f"there is no table called {unknown.pop()}; choose from {', '.join(TABLES)}")
    args.threads = sorted(set(args.threads))
    return args


def main():
    args = parse()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that suspended workers are ended too
    try:
        return int(any([TABLES[name](args) for name in args.tables]))
    except Failure as failure:
        return failure.details or str(failure)


if __name__ == "__main__":
    sys.exit(main())

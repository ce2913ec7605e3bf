"""The `minigrad` command."""

import argparse
from collections.abc import Sequence

from minigrad.cli.demo import demo
from minigrad.cli.run import run
from minigrad.version import __version__


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="minigrad", description="A small autograd engine with PyTorch's API.")
    parser.add_argument("--version", action="version", version=f"minigrad {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="command")
    commands.add_parser("demo", help="check gradients, then train a network on handwritten digits")
    runner = commands.add_parser("run", help="run an unchanged PyTorch program on minigrad")
    runner.add_argument("program", help="a Python file; in it, torch and torchvision mean minigrad")
    runner.add_argument("args", nargs=argparse.REMAINDER, help="passed on to the program")

    options = parser.parse_args(argv)
    if options.command == "demo":
        return demo()
    if options.command == "run":
        return run(options.program, options.args)
    parser.print_help()
    return 2

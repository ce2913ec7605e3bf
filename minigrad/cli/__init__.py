"""The `minigrad` command."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from minigrad.cli import bench, watch
from minigrad.cli.demo import demo
from minigrad.cli.run import run
from minigrad.version import __version__

PROGRAM = "a Python file; in it, torch and torchvision mean minigrad"
OUTPUT = "a page (.html), a graph (.svg, .dot) or a NumPy program (.py)"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="minigrad", description="A small autograd engine with PyTorch's API.")
    parser.add_argument("--version", action="version", version=f"minigrad {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="command")
    demonstrator = commands.add_parser("demo", help="check gradients, then train a network on handwritten digits")
    demonstrator.add_argument("--explain", type=Path, metavar="FILE", help=f"write its first step as {OUTPUT}")
    for name, purpose in (
        ("run", "run an unchanged PyTorch program on minigrad"),
        ("check", "run a program, and report its training mistakes"),
    ):
        runner = commands.add_parser(name, help=purpose)
        runner.add_argument("program", help=PROGRAM)
        runner.add_argument("args", nargs=argparse.REMAINDER, help="passed on to the program")
    explainer = commands.add_parser(
        "explain",
        help="run a program as far as a backward pass, and show every step of that",
        epilog="Other arguments, and all that follow --, are passed on to the program.",
        allow_abbrev=False,
    )
    explainer.add_argument("program", help=PROGRAM)
    explainer.add_argument("-o", "--output", type=Path, metavar="FILE", help=f"{OUTPUT}; without it, text is printed")
    explainer.add_argument("--step", type=int, default=1, metavar="N", help="which backward pass; the first is 1")
    timer = commands.add_parser(
        "bench",
        help="time a program's training step on each device, and under PyTorch",
        epilog="These options go before the program.",
    )
    timer.add_argument("--steps", type=int, default=2000, metavar="N", help="stop each run after N steps (%(default)s)")
    timer.add_argument("--seconds", type=float, default=5, metavar="S", help="or after S s of training (%(default)s)")
    timer.add_argument("--timeout", type=float, default=300, metavar="S", help="give a run up after S s (%(default)s)")
    timer.add_argument("program", help="a Python file that imports torch or minigrad")
    timer.add_argument("args", nargs=argparse.REMAINDER, help="passed on to the program")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser, words = _parser(), list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["explain"]:
        end = words.index("--") if "--" in words else len(words)
        options, others = parser.parse_known_args(words[:end])
        if options.step < 1:
            parser.error(f"--step counts from 1, so {options.step} is too small")
        return watch.explain(partial(run, options.program, others + words[end + 1 :]), options.output, options.step)
    options = parser.parse_args(words)
    if options.command == "demo":
        return watch.explain(demo, options.explain, 1) if options.explain else demo()
    if options.command in ("run", "check"):
        return (run if options.command == "run" else watch.check)(options.program, options.args)
    if options.command == "bench":
        for name in ("steps", "seconds", "timeout"):
            if not 0 < getattr(options, name) < 1e9:
                parser.error(f"--{name} must be above 0 and below a billion, not {getattr(options, name):g}")
        return bench.bench(options.program, options.args, options.steps, options.seconds, options.timeout)
    parser.print_help()
    return 2

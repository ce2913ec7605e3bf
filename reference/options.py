"""The command line that every program shares."""

import argparse
from pathlib import Path


def parse(description, *, epochs=None, trees=None, images=None, models=None, fixable=False, is_network=True):
    """Read the command line. `epochs` or `trees` is the full length; the last of `models` is the default."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if models:
        parser.add_argument("--model", choices=models, default=models[-1], help="default: %(default)s")
    if epochs:
        parser.add_argument("--epochs", type=count, default=epochs, metavar="N", help="default: %(default)s")
    if epochs and is_network:
        parser.add_argument("--compile", action="store_true", help="compile the training step")
    if epochs:
        parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="default: %(default)s")
    if trees:
        parser.add_argument("--trees", type=count, default=trees, metavar="N", help="default: %(default)s")
    if images:
        parser.add_argument(
            "--images", type=count, default=images, metavar="N", help="use only the first N of each set"
        )
    if fixable:
        parser.add_argument("--fixed", action="store_true", help="train and evaluate without the tutorial's mistakes")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    drawing = parser.add_mutually_exclusive_group()
    drawing.add_argument("--plots", type=Path, metavar="DIR", help="save the plots in DIR instead of showing them")
    drawing.add_argument("--no-plots", dest="draw", action="store_false", help="draw nothing")
    args = parser.parse_args()

    # Made now, so that a bad path is reported before the training rather than after it.
    if args.plots:
        try:
            args.plots.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"cannot make the folder {args.plots}: {error.strerror}")
    return args


def count(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)

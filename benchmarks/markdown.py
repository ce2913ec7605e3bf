"""Tables, printed as the Markdown that docs/ holds."""

import sys


def row(*cells):
    print("| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def microseconds(time):
    return f"{time:,.{int(time < 1000)}f}"


def progress(text):
    """On the error stream, so that the tables alone can be sent to a file."""
    print(text, file=sys.stderr, flush=True)

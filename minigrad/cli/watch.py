"""`minigrad explain` and `minigrad check`: running a program while observers watch."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from minigrad.cli.run import run
from minigrad.explain.check import checking
from minigrad.explain.listener import Listener
from minigrad.explain.record import Pass
from minigrad.explain.story import Story, format_for


class _Enough(BaseException):
    """Stops the program, whatever `except Exception` it has."""


def _print(report: object) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # not every terminal or pipe has the formulas' symbols
    print(str(report).encode(encoding, "replace").decode(encoding))


def _status(program: Callable[[], int]) -> int:
    try:
        return program()
    except SystemExit as exit:
        if not isinstance(exit.code, int | None):
            print(exit.code, file=sys.stderr)
        return 1 if exit.code else 0
    except KeyboardInterrupt:
        return 1


def explain(program: Callable[[], int], output: Path | None, step: int) -> int:
    """Run a program as far as its backward pass number `step`, and print or save that."""
    if output:
        try:
            format_for(output)
        except ValueError as error:
            print(f"minigrad {error}", file=sys.stderr)
            return 2
        if not output.parent.is_dir():
            print(f"minigrad explain: there is no folder {output.parent}", file=sys.stderr)
            return 2
    destination, story = output and output.absolute(), Story([])  # the program may change directory

    def keep(record: Pass) -> None:
        story.passes.append(record)
        if not record.error:  # otherwise the program's own traceback is wanted
            raise _Enough

    status = 0
    with Listener(range(step, step + 1), keep) as listener, suppress(_Enough):
        status = _status(program)
    if not story and status == 2:  # the program could not be opened
        return 2
    if not story:
        ran = f"{listener.count:,} backward pass{'es' * (listener.count != 1)}"
        print(f"minigrad explain: the program ended after {ran}, so there is no step {step}", file=sys.stderr)
        return status or 1
    try:
        story.save(destination) if destination else _print(story)
    except (OSError, RuntimeError, ValueError) as error:
        print(
            f"minigrad {error}" if str(error).startswith("explain") else f"minigrad explain: {error}", file=sys.stderr
        )
        return 1
    if output:
        print(f"Wrote backward pass {step} to {output}")
    return status


def check(program: str, args: Sequence[str]) -> int:
    """Exit with 1 for findings; with none, 0 if the program finished and 2 if it did not."""
    with checking() as findings:
        findings.has_failed = _status(lambda: run(program, args)) != 0
    if findings or not findings.has_failed:
        _print(f"\n{findings}")
    else:
        print("minigrad check: the program did not finish. There was no finding up to then.", file=sys.stderr)
    return 1 if findings else 2 * findings.has_failed

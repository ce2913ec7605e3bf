"""`minigrad run`: what `python program.py` does, with minigrad in PyTorch's place."""

import re
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from minigrad.cli import aliasing
from minigrad.distributed import job
from minigrad.missing import lacks, pytorch_name


def run(program: str, args: Sequence[str]) -> int:
    path = Path(program).absolute()
    try:
        source = path.read_bytes()
    except OSError as error:
        print(f"minigrad: can't open file '{program}': {error.strerror}", file=sys.stderr)
        return 2
    if path.suffix == ".ipynb":
        print(
            f"minigrad: {program} is a notebook. Export it as a script, or in it use `import minigrad as torch`.",
            file=sys.stderr,
        )
        return 2

    try:
        job.join_if_launched()
    except RuntimeError as error:
        print(f"minigrad {error}", file=sys.stderr)
        return 2

    sys.argv, sys.path[0] = [program, *args], str(path.resolve().parent)
    aliasing.install()
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__, main.__loader__ = str(path), SourceFileLoader("__main__", str(path))
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(main))
    except SystemExit as exit:
        job.fail(exit.code if isinstance(exit.code, int) else int(exit.code is not None))
        raise
    except Exception as error:
        job.fail(1)
        if isinstance(error, ImportError) and (error.name or "").startswith("minigrad"):
            wanted = re.match(r"cannot import name '(\w+)'", str(error))
            error.add_note(lacks(f"{pytorch_name(error.name or '')}.{wanted[1]}" if wanted else "that name"))
        own_frames = error.__traceback__ and error.__traceback__.tb_next  # the traceback starts in the program
        sys.excepthook(type(error), error.with_traceback(own_frames), own_frames)
        return 1
    return 0

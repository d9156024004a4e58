"""Where a command's text goes: to standard output, or to a file that is replaced when complete."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISREG
from typing import TextIO

from typer import Exit

from ddrs.errors import UserError

BROKEN_PIPE = 141  # the exit status of a process that SIGPIPE ends

Write = Callable[[bytes], object]
Place = Path | TextIO | None


def write_lines(lines: Iterable[str], write: Write | None = None) -> None:
    """Write lines in UTF-8 whatever the locale, by default to standard output."""
    (write or _write_out)("".join(f"{line}\n" for line in lines).encode())


def _write_out(content: bytes) -> None:
    """Write to standard output. If its reader has gone, as `head` does, end in silence."""
    if sys.stdout is None:
        raise UserError("standard output is closed: send it to a file or a pipe")
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again
        if isinstance(error, BrokenPipeError):
            raise Exit(BROKEN_PIPE) from None
        raise UserError(f"standard output: {error.strerror}") from None


@contextmanager
def writing_to(path: Path | None) -> Iterator[Write]:
    """Yield a function that writes. A file keeps its old content unless the block ends well."""
    from ddrs.files import atomic

    if path is None:
        yield _write_out
    elif path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        with path.open("wb") as file:  # a device or a pipe, or else the right error
            yield file.write
    else:
        with atomic(path.resolve()) as scratch, scratch.open("wb") as file:
            if path.exists():
                shutil.copymode(path, scratch)
            yield file.write


def is_same_file(one: Place, other: Place) -> bool:
    """Whether two paths or streams lead to one regular file."""
    if one is None or other is None:
        return False
    try:
        a, b = (x.stat() if isinstance(x, Path) else os.fstat(x.fileno()) for x in (one, other))
    except (OSError, ValueError):
        return False
    return S_ISREG(a.st_mode) and os.path.samestat(a, b)


def refuse_writing_over(*inputs: Place, output: Path | None = None) -> None:
    """The shell's `>` has emptied such an input already, and its `>>` would never end."""
    for place in inputs:
        if is_same_file(place, output or sys.stdout):
            name = place if isinstance(place, Path) else "standard input"
            cure = "Write to another file, or fill a plain .po file in place with --output."
            if not output and not os.fstat(sys.stdout.fileno()).st_size:
                cure = f"It is empty, since `>` empties a file first: restore it. {cure}"
            raise UserError(f"{name} is both an input and the output. {cure}")

"""The one reader of text. A line ends at a line feed and nowhere else."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from ddrs.errors import UserError


def decode_lines(lines: Iterable[bytes], name: object) -> Iterator[str]:
    """UTF-8 lines as text, without their line ends or a byte-order mark."""
    for number, line in enumerate(lines, 1):
        try:
            text = line.decode("utf-8-sig" if number == 1 else "utf-8")
        except UnicodeDecodeError as error:
            raise UserError(
                f"{name}, line {number}: byte {line[error.start]:#04x} is not UTF-8. "
                "Convert the text, for instance with iconv."
            ) from None
        if "\0" in text:
            raise UserError(
                f"{name}, line {number}: holds a NUL byte, as UTF-16 text and archives do. "
                "Give UTF-8 text, plain or gzipped."
            )
        yield text.removesuffix("\n").removesuffix("\r")


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a plain or gzipped file."""
    try:
        with path.open("rb") as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            yield from decode_lines(gzip.GzipFile(fileobj=file) if zipped else file, path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def read_aligned(*paths: Path) -> Iterator[tuple[str, ...]]:
    """The files' lines side by side. It is an error if one file ends before another."""
    rows = zip_longest(*map(read_lines, paths))
    for shared, row in enumerate(rows):
        if None in row:
            counts = [shared + (line is not None) for line in row]
            for rest in rows:
                counts = [n + (line is not None) for n, line in zip(counts, rest, strict=True)]
            sizes = ", ".join(f"{path} has {n}" for path, n in zip(paths, counts, strict=True))
            raise UserError(f"unequal line counts: {sizes}. The files must match line for line.")
        yield row

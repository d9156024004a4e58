"""Stream the bytes of a plain, compressed or archived file. Nothing is written to disk."""

import bz2
import gzip
import io
import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from ddrs.errors import UserError

BLOCK = 1 << 16
# The limit against decompression bombs. Real text compresses by a factor of 3 to 10.
MAX_RATIO, FREE_BYTES = 500, 32_000_000
COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
UNREADABLE = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it first",
    b"7z\xbc\xaf": "a 7z archive: unpack it first",
    b"PAR1\x15": "a Parquet file: export it as JSON Lines",
    b"\xd0\xcf\x11\xe0": "an Office document: save it as CSV in UTF-8",
}
READ_ERRORS = OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile
IGNORED_MEMBERS = re.compile(
    r"(^|/)(\.|__MACOSX/|(_about|readme|licen[cs]e|copying)(\.\w+)?$)|\.(ids|scores|md|pdf)$", re.I
)


@dataclass(frozen=True)
class Entry:
    """A file, or a member of an archive."""

    path: Path
    member: str | None = None
    content: bytes | None = field(default=None, compare=False, repr=False)  # if it has been read

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """The base name in lower case, without a download's prefix or a suffix such as .gz."""
        name = posixpath.basename(self.member or self.path.name)
        return re.sub(r"^[0-9a-f]{12}-|\.(gz|bz2|xz)$", "", name.lower())

    def blocks(self) -> Iterator[bytes]:
        if self.content is not None:
            yield from unpack(io.BytesIO(self.content), self)
            return
        with _as_user_errors(self), self.path.open("rb") as file:
            yield from unpack(file, self, self.member)

    def members(self) -> list["Entry"]:
        """The archive's text files that match `member`, or this entry if it is no archive."""
        if not self.path.is_file() or (self.member and not re.search("[*?]", self.member)):
            return [self]
        with _as_user_errors(self), self.path.open("rb") as file:
            archive = _list_archive(_Decompressor(file, self).open(), file, self)
            if archive is None:
                return [self]
            names = [name for name, _ in archive]
        pattern = self.member or "*"
        matching = [x for x in names if fnmatchcase(x, pattern) and not IGNORED_MEMBERS.search(x)]
        if not matching:
            raise _no_member(self.path, self.member or "with text", names)
        return [Entry(self.path, name) for name in matching]

    def walk(self, wanted: Callable[[str], bool]) -> Iterator["Entry"]:
        """The files of a folder, or those of an archive in one pass, whose paths are wanted."""
        if self.path.is_dir():
            names = (x.relative_to(self.path).as_posix() for x in files_under(self.path))
            yield from (Entry(self.path / name) for name in names if wanted(name))
            return
        with _as_user_errors(self), self.path.open("rb") as file:
            decompressor = _Decompressor(file, self)
            for name, opener in _list_archive(decompressor.open(), file, self) or ():
                if wanted(name) and not IGNORED_MEMBERS.search(name):
                    member = _open_member(iter([(name, opener)]), name, self)
                    yield Entry(self.path, name, decompressor.open(member).read())

    def only(self) -> "Entry":
        """The one result of `members`. Several are an error."""
        first, *others = found = self.members()
        if others:
            raise ambiguous_member(found)
        return first


def files_under(folder: Path) -> list[Path]:
    """A folder's files at any depth, in order, and without hidden ones."""
    found = (x for x in folder.rglob("*") if x.is_file())
    return sorted(x for x in found if not IGNORED_MEMBERS.search(x.relative_to(folder).as_posix()))


def ambiguous_member(entries: list[Entry]) -> UserError:
    names = listing(str(entry.member) for entry in entries)
    return UserError(f"{entries[0].path} holds {names}. Set `member` to the one to read.")


def listing(names: Iterable[str], most: int = 12) -> str:
    """Join names for a message, and shorten a long name or list."""
    shown = [name if len(name) <= 100 else f"{name[:100]}..." for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def unpack(file: Any, name: object, member: str | None = None) -> Iterator[bytes]:
    """Yield blocks as they arrive. Compression is detected from the content, not the suffix."""
    with _as_user_errors(name):
        decompressor = _Decompressor(file, name)
        stream = decompressor.open()
        archive = _list_archive(stream, file, name)
        if archive is not None:
            if not member:
                raise UserError(f"{name} is an archive: unpack it first")
            stream = decompressor.open(_open_member(archive, member, name))
        elif member:
            raise UserError(f"{name} is not a zip or tar archive: leave `member` unset")
        for magic, cure in UNREADABLE.items():
            if stream.peek().startswith(magic):
                raise UserError(f"{name} is {cure}")
        yield from iter(partial(stream.read1, BLOCK), b"")


class _ByteCounter(io.RawIOBase):
    def __init__(self, stream: Any, check: Callable[[int], None] | None = None) -> None:
        self._stream, self._check, self.count = stream, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._stream.read1(len(buffer))
        buffer[: len(block)] = block
        self.count += len(block)
        if self._check:
            self._check(self.count)
        return len(block)


class _Decompressor:
    """Decompresses a file or its member, and limits the output to a multiple of the bytes read."""

    def __init__(self, file: Any, name: object) -> None:
        self._file, self._name, self._raw = file, name, _ByteCounter(file)

    def open(self, member: Any = None) -> "io.BufferedReader[_ByteCounter]":
        stream = io.BufferedReader(
            _ByteCounter(member, self._check) if member else self._raw, BLOCK
        )
        for magic, decompress in COMPRESSIONS.items():
            if re.match(magic, stream.peek()):
                return io.BufferedReader(_ByteCounter(decompress(stream), self._check), BLOCK)
        return stream

    def _check(self, unpacked: int) -> None:
        read = self._file.tell() if self._file.seekable() else self._raw.count
        if unpacked > FREE_BYTES + MAX_RATIO * read:
            raise UserError(
                f"{self._name} unpacks to over {MAX_RATIO} times its size, as no real text does. "
                "If you trust it, unpack it yourself."
            )


Members = Iterator[tuple[str, Callable[[], Any]]]


def _list_archive(
    stream: "io.BufferedReader[_ByteCounter]", file: Any, name: object
) -> Members | None:
    """The name and an opener of each regular file, or None if the stream is not an archive."""
    head = stream.peek()
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        if not file.seekable():
            raise UserError(f"{name} is a zip archive, which cannot be read from a pipe")
        zipped = zipfile.ZipFile(file)
        if {"[Content_Types].xml", "mimetype"} & set(zipped.namelist()):
            raise UserError(f"{name} is a spreadsheet or the like: save it as CSV in UTF-8")
        files = (x for x in zipped.infolist() if not x.is_dir())
        return ((posixpath.normpath(x.filename), partial(zipped.open, x)) for x in files)
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:512]:
        tar = tarfile.open(fileobj=stream, mode="r|", bufsize=BLOCK)  # noqa: SIM115
        return ((posixpath.normpath(x.name), partial(tar.extractfile, x)) for x in tar if x.isreg())
    return None


def _open_member(archive: Members, member: str, name: object) -> Any:
    names = []
    for found, open_member in archive:
        if found == posixpath.normpath(member):
            try:
                return open_member()
            except RuntimeError as error:  # it is encrypted, or its compression is unsupported
                raise UserError(f"{name} cannot be read: {error}. Unpack it first.") from None
        names.append(found)
    raise _no_member(getattr(name, "path", name), member, names)


def _no_member(archive: object, member: str, names: list[str]) -> UserError:
    alike = [name for name in names if posixpath.basename(member) in name]
    held = listing(alike or names) or "nothing"
    return UserError(f"{archive} has no member {member}. It holds {held}.")


@contextmanager
def _as_user_errors(name: object) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise UserError(f"{name}: {error.strerror}") from None
        raise UserError(f"{name} is damaged or cut short ({error}): get it again") from None

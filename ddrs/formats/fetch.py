"""Find a file that is given by URL: under DDRS_DATA, among earlier downloads, or by downloading."""

import errno
import hashlib
import http.client
import logging
import os
import re
import time
import urllib.request
from collections.abc import Iterator
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

from ddrs.checksums import sha256
from ddrs.errors import UserError
from ddrs.files import read_json, size_text, write_json
from ddrs.lock import Lock

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60
WAIT_SECONDS = (1, 2, 4, 8)  # after successive attempts that make no progress
RETRIED = (408, 416, 429)  # HTTP statuses that are retried, in addition to 5xx
BLOCK = 1 << 20
HTML = re.compile(rb"\s*<(!doctype html|html)", re.I)


def fetch(url: str, checksum: str | None, downloads: Path, local_name: str | None = None) -> Path:
    """Return a local copy of `url`. `checksum` is a SHA-256, or an MD5 from sacrebleu's index."""
    checksum = checksum and checksum.lower()
    name = file_name(url)
    key = checksum or hashlib.sha256(url.encode()).hexdigest()
    cached = downloads / f"{key[:12]}-{name[-60:]}"
    copies = offline_copies(url, local_name)
    if checksum:
        for path in filter(Path.is_file, [*copies, cached]):
            if _digest(path, checksum) == checksum:
                return path if path == cached else _claim(path, url, downloads, proven=True)
    elif copies:
        return _claim(_closest_copy(url, copies), url, downloads, proven=False)
    elif cached.is_file():
        return cached

    work = downloads / "partial" / cached.name
    with Lock(work).held():
        if cached.is_file() and (not checksum or _digest(cached, checksum) == checksum):
            return cached  # another job downloaded it while this one waited
        scratch = work / "content"
        try:
            _download(url, scratch, has_checksum=bool(checksum))
        except (OSError, ValueError, http.client.HTTPException) as error:
            passed_over = "".join(f" {path} has another checksum." for path in copies)
            raise UserError(
                f"cannot download {url}: {getattr(error, 'reason', error)}. To work offline, "
                f"set DDRS_DATA to a folder that holds {name}.{passed_over}"
            ) from None
        if not checksum:
            log.info("%s has the sha256 %s", url, sha256(scratch))
        elif (found := _digest(scratch, checksum)) != checksum:
            scratch.unlink()
            raise UserError(f"{url} has the checksum {found}, but {checksum} is expected")
        scratch.replace(cached)
    return cached


def offline_copies(url: str, local_name: str | None) -> list[Path]:
    """The files under DDRS_DATA that have the download's name."""
    return [path for x in filter(None, [file_name(url), local_name]) for path in _offline_copies(x)]


def file_name(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path)).name


def _digest(path: Path, expected: str) -> str:
    """The file's SHA-256, or its MD5 if `expected` is one."""
    if len(expected) != 32:
        return sha256(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _download(url: str, path: Path, has_checksum: bool) -> None:
    failures = furthest = 0
    while True:
        try:
            return _attempt(url, path, has_checksum)
        except (OSError, http.client.HTTPException) as error:
            if (size := path.stat().st_size if path.exists() else 0) > furthest:
                failures, furthest = 0, size
            status = error.code if isinstance(error, HTTPError) else 500
            full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            if full or (status < 500 and status not in RETRIED) or failures == len(WAIT_SECONDS):
                raise
            if status == 416:  # the partial download does not belong to this file
                path.unlink(missing_ok=True)
            log.info("%s: %s; trying again", url, getattr(error, "reason", error))
            time.sleep(WAIT_SECONDS[failures])
            failures += 1


def _attempt(url: str, path: Path, has_checksum: bool) -> None:
    """Download to `path`. Resume only if If-Range or a checksum would reveal a changed file."""
    stamp = path.with_name("version")
    version = stamp.read_text("latin-1") if stamp.exists() else ""
    have = path.stat().st_size if path.exists() and (version or has_checksum) else 0
    headers = {"User-Agent": "ddrs"}
    if have:
        headers |= {"Range": f"bytes={have}-"} | ({"If-Range": version} if version else {})
    request = urllib.request.Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers=headers)
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        reply = response.headers
        if response.status == 206:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.get("Content-Range", ""))
            if not span or int(span[1]) != have:
                path.unlink(missing_ok=True)
                raise http.client.HTTPException("the server sent another part than was asked for")
            total = int(span[2])
        else:
            have, total = 0, response.length
            path.write_bytes(b"")
            strong = reply.get("ETag", "").startswith('"')
            stamp.write_text(reply["ETag"] if strong else reply.get("Last-Modified", ""), "latin-1")
        log.info("downloading %s%s", url, f" ({size_text(total - have)})" if total else "")
        with path.open("ab") as file:
            while block := response.read1(BLOCK):
                if not have and not has_checksum and HTML.match(block):
                    raise ValueError("it gives a web page, not the file")
                have += file.write(block)
            file.flush()
            os.fsync(file.fileno())
    if total is not None and have != total:
        raise http.client.HTTPException(f"it ended after {have:,} of {total:,} bytes")


def _closest_copy(url: str, copies: list[Path]) -> Path:
    """Among files with the same name, choose the one whose folders best match the URL's."""
    folders = PurePosixPath(unquote(urlsplit(url).path)).parts[::-1]
    shared = [len(list(takewhile(bool, map(eq, folders, x.parts[::-1])))) for x in copies]
    best = [path for path, count in zip(copies, shared, strict=True) if count == max(shared)]
    if len(best) > 1 and len(set(map(sha256, best))) > 1:
        raise UserError(
            f"{' and '.join(map(str, best))} differ, and each could be {url}. "
            "Give its `sha256`, or put the right one in folders named as in the address."
        )
    log.info("taking %s for %s, by its name alone", best[0], url)
    return best[0]


def _claim(path: Path, url: str, downloads: Path, proven: bool) -> Path:
    """Record the URL that a local file is used for. A second URL needs a matching checksum."""
    key = hashlib.sha256(os.fsencode(f"{path.resolve()} {path.stat().st_size}")).hexdigest()
    record = downloads / "local" / f"{key[:12]}.json"
    with Lock(record.parent).held():
        if not record.exists():
            write_json(record, {"format": 1, "path": str(path), "url": url, "proven": proven})
        first = read_json(record)
    if first["url"].partition("://")[2] != url.partition("://")[2]:
        clash = f"{path} has been taken for {first['url']}"
        if not proven:
            raise UserError(
                f"{clash}, so it cannot also be {url}. Put a file for each in folders named as "
                f"in its address, or give a `sha256`. If the first was wrong, delete {record} "
                "and the steps that read the file."
            )
        if not first["proven"]:
            log.warning("%s by its name alone, but it has the checksum of %s", clash, url)
    return path


def _offline_copies(name: str) -> Iterator[Path]:
    if not (root := os.environ.get("DDRS_DATA")):
        return
    if not Path(root).is_dir():
        raise UserError(f"DDRS_DATA is set to {Path(root).absolute()}, which is not a folder")
    for folder, _, names in os.walk(root, followlinks=True):
        if name in names and Path(folder, name).is_file():
            yield Path(folder, name)

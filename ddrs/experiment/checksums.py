"""Checksums of input files, remembered by size and time so that planning need not read them."""

import os
from pathlib import Path

from ddrs.errors import UserError
from ddrs.files import read_json, sha256, write_json


class Checksums:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        try:
            self._known = read_json(cache)
        except (FileNotFoundError, UserError):
            self._known = {}

    def of(self, path: Path) -> str:
        status = path.stat()
        # Unlike mtime, ctime also moves when a copy that keeps its times replaces the file.
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        key = os.path.relpath(path, self._cache.parent)
        if self._known.get(key, {}).get("stamp") != stamp:
            self._known[key] = {"stamp": stamp, "sha256": sha256(path)}
            write_json(self._cache, self._known)
        return self._known[key]["sha256"]

"""Find a file that is given by URL: under DDRS_DATA, among earlier downloads, or by downloading."""

import http.client
import os
import shutil
import urllib.request
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from ddrs.errors import UserError
from ddrs.files import atomic, sha256

TIMEOUT_SECONDS = 60


def fetch(url: str, checksum: str, downloads: Path) -> Path:
    name = PurePosixPath(unquote(urlsplit(url).path)).name
    kept = downloads / f"{checksum[:12]}-{name}"
    namesakes = []
    for path in [*_offline_copies(name), kept]:
        if path.is_file():
            if sha256(path) == checksum:
                return path
            namesakes.append(path)

    with atomic(kept) as scratch:
        try:
            with (
                urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response,
                scratch.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
        except (OSError, http.client.HTTPException) as error:
            passed_over = "".join(f" {path} has another checksum." for path in namesakes)
            raise UserError(
                f"cannot download {url}: {getattr(error, 'reason', error)}. To work offline, "
                f"set DDRS_DATA to a folder that holds {name}.{passed_over}"
            ) from None
        if (found := sha256(scratch)) != checksum:
            raise UserError(f"{url} has the checksum {found}, but the config expects {checksum}")
    return kept


def _offline_copies(name: str) -> Iterator[Path]:
    if not (root := os.environ.get("DDRS_DATA")):
        return
    if not Path(root).is_dir():
        raise UserError(f"DDRS_DATA is set to {Path(root).absolute()}, which is not a folder")
    for folder, _, names in os.walk(root, followlinks=True):
        if name in names:
            yield Path(folder, name)

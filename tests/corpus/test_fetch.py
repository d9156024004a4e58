import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from ddrs import UserError
from ddrs.corpus.fetch import fetch

CONTENT = b"Guten Tag\n"
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The address of a server on loopback, which serves tmp_path/site."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "train.de").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_made_once(site, tmp_path):
    path = fetch(f"{site}/train.de", CHECKSUM, tmp_path / "downloads")
    assert path.read_bytes() == CONTENT
    (tmp_path / "site" / "train.de").unlink()
    assert fetch(f"{site}/train.de", CHECKSUM, tmp_path / "downloads") == path


def test_a_download_with_another_checksum_is_not_kept(site, tmp_path):
    with pytest.raises(UserError, match=f"has the checksum {CHECKSUM}"):
        fetch(f"{site}/train.de", "0" * 64, tmp_path / "downloads")
    assert not list((tmp_path / "downloads").iterdir())


def test_ddrs_data_is_searched_by_name_and_checksum(site, tmp_path, monkeypatch):
    monkeypatch.setenv("DDRS_DATA", str(tmp_path / "data"))
    (tmp_path / "data" / "deep" / "er").mkdir(parents=True)
    (tmp_path / "data" / "gone.de").write_text("another text")
    with pytest.raises(UserError, match=r"cannot download .* DDRS_DATA .* has another checksum"):
        fetch(f"{site}/gone.de", CHECKSUM, tmp_path / "downloads")
    right = tmp_path / "data" / "deep" / "er" / "gone.de"
    right.write_bytes(CONTENT)
    assert fetch(f"{site}/gone.de", CHECKSUM, tmp_path / "downloads") == right

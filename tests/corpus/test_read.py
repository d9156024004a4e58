import gzip

import pytest

from ddrs import UserError
from ddrs.corpus.read import read_aligned, read_lines

ODD = "a\u2028b\x85c\x0cd\re\tf"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("ä\n\nb\n", ["ä", "", "b"]),
        ("a\nb", ["a", "b"]),
        ("\ufeffa\r\nb\r\n", ["a", "b"]),
        (f"{ODD}\nz\n", [ODD, "z"]),
        ("", []),
    ],
)
def test_only_a_line_feed_ends_a_line(tmp_path, pack, content, lines):
    (tmp_path / "text").write_bytes(pack(content.encode()))
    assert list(read_lines(tmp_path / "text")) == lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gut\nschön\n".encode("latin-1"), "text, line 2: byte 0xf6 is not UTF-8"),
        ("gut\n".encode("utf-16-le"), "text, line 1: holds a NUL"),
        (gzip.compress(b"gut\n" * 99, mtime=0)[:-9], "damaged gzip"),
    ],
)
def test_what_is_not_text_is_refused(tmp_path, content, message):
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(UserError, match=message):
        list(read_lines(tmp_path / "text"))


@pytest.mark.parametrize(("a", "b"), [(2, 5), (5, 2), (0, 1)])
def test_unequal_files_are_told_with_both_counts(tmp_path, a, b):
    (tmp_path / "a").write_text("x\n" * a)
    (tmp_path / "b").write_text("y\n" * b)
    with pytest.raises(UserError, match=rf"a has {a}, .*b has {b}\."):
        list(read_aligned(tmp_path / "a", tmp_path / "b"))

import logging
import sys
from types import SimpleNamespace

import pytest

from ddrs import progress
from ddrs.progress import Progress, log_to


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, time=progress.time.time, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    yield clock
    logging.getLogger("ddrs").handlers = []


def test_a_log_gets_plain_lines_with_the_time_left(tmp_path, clock, capsys):
    log_to(tmp_path / "log")
    with Progress("teacher", 100, tmp_path / "step", done=20) as bar:
        for clock.now, done in [(1, 1), (30, 19), (31, 1)]:
            bar.advance(done)
    line = "teacher: 40 of 100 (40%), 0:01:30 left\n"
    assert capsys.readouterr().err == line
    assert (tmp_path / "log").read_text().endswith(line)


def test_jobs_on_one_terminal_share_a_line_of_bars(tmp_path, clock, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    with Progress("a", 4, tmp_path / "a") as a, Progress("b", 4, tmp_path / "b") as b:
        clock.now = 6
        a.advance(1)
        b.advance(3)
        line = capsys.readouterr().err.rpartition("\r")[2]
    assert line == "a ██░░░░░░ 25% 0:00:18 left  b ██████░░ 75% 0:00:02 left".ljust(60)
    assert not list(tmp_path.glob("*/*"))

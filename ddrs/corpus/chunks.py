"""Work through stored texts a chunk at a time, on several cores and in little memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Self, TypeVar

from ddrs.processes import end_with_parent

Task = TypeVar("Task")
Result = TypeVar("Result")

LINES = 10_000


@dataclass(frozen=True)
class Chunk:
    text: int  # which of the texts it is from
    rows: slice  # among the lines of them all
    data: list[bytes]  # of each file

    def columns(self) -> list[list[str]]:
        return [lines.decode().split("\n")[:-1] for lines in self.data]


def read_chunks(texts: Sequence[Sequence[Path]]) -> Iterator[Chunk]:
    """Each text is some line-aligned files that ddrs wrote."""
    start = 0
    for number, paths in enumerate(texts):
        for blocks in zip(*map(_blocks, paths), strict=True):
            rows = slice(start, start := start + len(blocks[0]))
            yield Chunk(number, rows, [b"".join(lines) for lines in blocks])


def _blocks(path: Path) -> Iterator[list[bytes]]:
    with path.open("rb") as file:
        while lines := list(islice(file, LINES)):
            yield lines


class Workers:
    """Processes, which start only if there is enough to do."""

    FEWEST_TASKS = 4

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool = ProcessPoolExecutor(count, get_context("spawn"), end_with_parent)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """The tasks' results, in order. Only a few tasks are read ahead."""
        tasks = iter(tasks)
        first = list(islice(tasks, self.FEWEST_TASKS))
        if self._count == 1 or len(first) < self.FEWEST_TASKS:
            yield from map(work, chain(first, tasks))
            return
        pending: deque[Future[Result]] = deque()
        for task in chain(first, tasks):
            pending.append(self._pool.submit(work, task))
            if len(pending) > 2 * self._count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)

"""The text step: parallel text from wherever it is, checked, as source.txt and target.txt."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice, takewhile
from pathlib import Path

from ddrs.corpus import grammar
from ddrs.corpus.fetch import fetch
from ddrs.corpus.read import read_aligned
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.schema.base import File
from ddrs.experiment.steps.corpora import DownloadStep, LinesStep, TextStep
from ddrs.files import link_or_copy, sha256, write_json

SOURCE, TARGET = "source.txt", "target.txt"
SUMMARY = "text.json"
DOWNLOADED = "file"


def import_text(step: TextStep, folder: StepFolder, output: Path) -> None:
    text = step.text
    rows: Iterable[Sequence[str]]
    if text.synthetic:
        assert step.part
        rows = islice(grammar.generate(step.part, step.start + text.synthetic), step.start, None)
    else:
        assert text.source
        rows = read_aligned(*(locate(file, folder) for file in (text.source, *text.target)))
    _store(rows, output, SOURCE)


def import_lines(step: LinesStep, folder: StepFolder, output: Path) -> None:
    lines = step.lines
    rows: Iterable[Sequence[str]]
    if lines.synthetic:
        pairs = islice(grammar.generate("train", step.start + lines.synthetic), step.start, None)
        rows = ((pair[step.language == "de"],) for pair in pairs)
    else:
        assert lines.file
        rows = read_aligned(locate(lines.file, folder))
    _store(rows, output)


def _store(rows: Iterable[Sequence[str]], output: Path, *first: str) -> None:
    columns = list(zip(*rows, strict=True))
    names = [*first, TARGET, *(f"target-{n}.txt" for n in range(2, len(columns) + 1))]
    for name, column in zip(names, columns, strict=False):
        (output / name).write_bytes("".join(f"{line}\n" for line in column).encode())
    write_json(
        output / SUMMARY, {"format": 1, "pairs": len(columns[0]), "skipped": {}, "files": []}
    )


def target_files(output: Path) -> list[Path]:
    """The references of a finished text or lines step, the first one first."""
    further = (output / f"target-{number}.txt" for number in count(2))
    return [output / TARGET, *takewhile(Path.exists, further)]


def stored_lines(path: Path) -> Iterator[str]:
    """The lines of a file that ddrs wrote, exactly as they are."""
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            yield line.removesuffix("\n")


def read_text(output: Path) -> Iterator[tuple[str, ...]]:
    """Each source of a finished text step, and its first reference."""
    return zip(stored_lines(output / SOURCE), stored_lines(output / TARGET), strict=True)


def read_references(output: Path) -> Iterator[tuple[str, ...]]:
    """Each source and all its references. One that it lacks is empty."""
    return zip(*map(stored_lines, [output / SOURCE, *target_files(output)]), strict=True)


def download(step: DownloadStep, folder: StepFolder, output: Path) -> None:
    link_or_copy(locate(step.file, folder).resolve(), output / DOWNLOADED)


def locate(file: File, folder: StepFolder) -> Path:
    """Where a planned file is, once it is downloaded and checked."""
    assert file.sha256
    if file.url:
        return fetch(file.url, file.sha256, folder.path.parent.parent / "downloads")
    assert file.path
    path = (folder.path / file.path).resolve()
    if sha256(path) != file.sha256:
        raise UserError(f"{path} has changed since this run was planned: start the run again")
    return path

"""The text step: parallel text from wherever it is, checked, as source.txt and target.txt."""

from collections.abc import Iterator
from pathlib import Path

from ddrs.corpus import grammar
from ddrs.corpus.fetch import fetch
from ddrs.corpus.read import read_aligned
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.schema.base import File
from ddrs.experiment.steps.corpora import DownloadStep, TextStep
from ddrs.files import link_or_copy, sha256

SOURCE, TARGET = "source.txt", "target.txt"
DOWNLOADED = "file"


def import_text(step: TextStep, folder: StepFolder, output: Path) -> None:
    pairs: Iterator[tuple[str, ...]]
    if step.text.source and step.text.target:
        paths = [locate(file, folder) for file in (step.text.source, step.text.target)]
        pairs, origin = read_aligned(*paths), " and ".join(map(str, paths))
    else:
        assert step.part and step.text.synthetic
        pairs, origin = grammar.generate(step.part, step.text.synthetic), "the grammar"

    any_text = False
    with (output / SOURCE).open("wb") as sources, (output / TARGET).open("wb") as targets:
        for source, target in pairs:
            any_text = any_text or bool(source.strip() and target.strip())
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())
    if not any_text:
        raise UserError(f"the corpus is empty: no line has text in both {origin}")


def read_text(output: Path) -> Iterator[tuple[str, ...]]:
    """The pairs of a finished text step."""
    return read_aligned(output / SOURCE, output / TARGET)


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

"""A system's stored output, and a few sentences of it with their alignments, for the report."""

import heapq
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from pathlib import Path

from sacrebleu import CHRF

from ddrs.checksums import verify
from ddrs.corpus.texts import read_references, stored_lines
from ddrs.files import read_versioned, write_json, write_text
from ddrs.metrics.scores import Lines, Score
from ddrs.teachers.system import Frames, System

TRANSLATIONS = "translations.txt"
ALIGNMENTS, ALIGNMENTS_FORMAT = "alignments.json", 1
SAMPLES, MOST_CHARACTERS, WORST = 4, 120, 3
FULL = "sentences whose likeliest alignment needs every one of its frames, and so may be cut short"


@dataclass(frozen=True)
class Output:
    system: str
    text: str
    frames: list[tuple[str, str]]  # each one's symbol, and whether it is a token, repeat or blank


@dataclass(frozen=True)
class Sample:
    line: int  # counted from 1
    source: str
    references: list[str]
    outputs: list[Output]


def sampled(sources: Lines) -> list[int]:
    """Evenly spaced lines among those short enough to show, whatever their translations."""
    lines = [i for i, x in enumerate(sources) if 0 < len(x) <= MOST_CHARACTERS]
    lines = lines or list(range(len(sources)))
    return lines[:: max(1, len(lines) // SAMPLES)][:SAMPLES]


def write_output(
    system: System, sources: Lines, output: Path, rank: int = 0
) -> dict[str, float | str]:
    """Store a loaded system's translations and sample alignments. Return what the frames show."""
    rows = system.translate(sources)
    write_text(output / TRANSLATIONS, "".join(f"{row[rank]}\n" for row in rows))
    if (aligned := system.align(sources)) is None:
        return {}
    shown = {line: list(chain(*aligned[line])) for line in sampled(sources)}
    write_json(output / ALIGNMENTS, {"format": ALIGNMENTS_FORMAT, "lines": shown})
    return Score(sum(any(map(is_full, line)) for line in aligned), FULL).fields("full_outputs")


def read_output(output: Path) -> list[str]:
    verify(output)
    return list(stored_lines(output / TRANSLATIONS))


def is_full(frames: Frames) -> bool:
    """An output needs a frame for each token, and a blank between two equal ones."""
    tokens = [token for token, _ in groupby(frames) if token is not None]
    return len(tokens) + sum(one == other for one, other in pairwise(tokens)) == len(frames)


def read_samples(text: Path, outputs: dict[str, Path]) -> list[Sample]:
    """Choose sample translations for the report.

    `outputs` has each system's folder of `write_output`.
    """
    verify(text)
    lines = list(read_references(text))
    chosen = sampled([source for source, *_ in lines])
    samples = [Sample(i + 1, lines[i][0], list(filter(None, lines[i][1:])), []) for i in chosen]
    for system, folder in outputs.items():
        translations, file = read_output(folder), folder / ALIGNMENTS
        aligned = read_versioned(file, ALIGNMENTS_FORMAT)["lines"] if file.exists() else {}
        for i, sample in zip(chosen, samples, strict=True):
            frames = _marked(aligned.get(str(i), []))
            sample.outputs.append(Output(system, translations[i], frames))
    return samples


def worst_samples(text: Path, system: str, output: Path) -> list[Sample]:
    """The sentences with the lowest chrF, the worst first. Of equally bad ones, the longest."""
    pairs, metric = zip(read_references(text), read_output(output), strict=True), CHRF()
    samples: dict[str, Sample] = {}  # a source that recurs is shown once
    for line, ((source, *references), translation) in enumerate(pairs, 1):
        if given := list(filter(None, references)):
            samples.setdefault(
                source, Sample(line, source, given, [Output(system, translation, [])])
            )

    def rank(x: Sample) -> tuple[float, int]:
        return metric.sentence_score(x.outputs[0].text, x.references).score, -len(x.source)

    return heapq.nsmallest(WORST, samples.values(), rank)


def _marked(symbols: list[str | None]) -> list[tuple[str, str]]:
    return [
        ("", "blank") if symbol is None else (symbol, "repeat" if symbol == before else "token")
        for before, symbol in zip([None, *symbols], symbols, strict=False)
    ]

"""Corpus statistics (look.json): what cleaning dropped, lengths, and advice based on them."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ddrs.config.data import Preparation
from ddrs.corpus.clean import Verdict, Verdicts
from ddrs.corpus.size import FEWEST_HELD_OUT, MOST_HELD_OUT, held_out_share, too_small
from ddrs.corpus.store import Corpus, Integers, Sentences
from ddrs.corpus.texts import stored_lines, target_files
from ddrs.files import read_json, read_versioned, write_json, write_text
from ddrs.metrics.faults import words
from ddrs.text.symbols import UNKNOWN

STATISTICS, STATISTICS_FORMAT = "look.json", 1
WORDS = "words.txt"
SAMPLES, SAMPLE_CHARACTERS = 3, 200
FRAMES_PER_TOKEN = range(1, 9)
BLOCK = 100_000  # sentences

TITLES = {
    "sample": "Text for the subwords, with the teacher's translations of a sample",
    "parallel": "Parallel text",
    "source": "Monolingual sources",
    "target": "Monolingual targets",
}
MOST_UNALIGNABLE, MOST_UNKNOWN, MOST_DROPPED = 0.01, 0.001, 0.25
SHOWN_CHARACTERS = 60
CURES = {
    "empty": "check that the right columns are read, with `ddrs corpus`",
    "overlap": "the validation or test set may be part of the training text",
    "wrong script": "check the columns, or name the scripts in data.clean.script",
    "too long": "split paragraphs into sentences, or raise data.clean.max_length",
    "length ratio": "the lines may be out of step; if not, raise data.clean.max_ratio",
}


class Statistics:
    def __init__(self, settings: Preparation) -> None:
        self.texts: list[dict[str, Any]] = [
            {"step": text.parent.name, "noisy": i in settings.noisy, "read": 0, "kept": 0}
            for i, text in enumerate(settings.texts)
        ]
        self._rules: dict[str, Any] = {str(x): {"count": 0, "samples": []} for x in Verdict if x}

    @staticmethod
    def sample(columns: list[list[str]], verdicts: Verdicts) -> list[tuple[Verdict, list[str]]]:
        return [
            (rule, [lines[i][:SAMPLE_CHARACTERS] for lines in columns])
            for rule in Verdict
            for i in (verdicts == rule).nonzero()[0][: SAMPLES if rule else 0]
        ]

    def count(
        self, text: int, verdicts: Verdicts, samples: list[tuple[Verdict, list[str]]]
    ) -> None:
        counts = np.bincount(verdicts, minlength=len(Verdict)).tolist()
        self.texts[text]["read"] += len(verdicts)
        self.texts[text]["kept"] += counts[Verdict.KEPT]
        for rule, count in zip(self._rules.values(), counts[1:], strict=True):
            rule["count"] += count
        for verdict, pair in samples:
            if len(kept := self._rules[str(verdict)]["samples"]) < SAMPLES:
                kept.append(pair)

    def write(self, folder: Path) -> None:
        """Into the folder of the stored corpus."""
        corpus = Corpus(folder)
        facts = {"texts": self.texts, "rules": self._rules, "kept": len(corpus)}
        facts["source_tokens"] = len(corpus.source.tokens)
        if corpus.references:
            facts |= _pair_statistics(corpus.source, corpus.references[0])
        write_json(folder / STATISTICS, {"format": STATISTICS_FORMAT, **facts})


def _pair_statistics(source: Sentences, target: Sentences) -> dict[str, Any]:
    ratios = np.percentile(target.lengths / source.lengths, [5, 50, 95]).tolist()
    needed, unknown = target.lengths.copy(), 0
    for start in range(0, len(source), BLOCK):
        rows = slice(start, start + BLOCK)
        tokens = target.read(rows)
        needed[rows] += repeats(tokens, target.lengths[rows])
        unknown += int((tokens == UNKNOWN).sum() + (source.read(rows) == UNKNOWN).sum())
    return {
        "target_tokens": len(target.tokens),
        "length_ratio": dict(zip(("5", "50", "95"), ratios, strict=True)),
        "unknown_rate": unknown / (len(source.tokens) + len(target.tokens)),
        "unalignable": {n: np.mean(needed > n * (source.lengths + 2)) for n in FRAMES_PER_TOKEN},
    }


def repeats(tokens: Any, lengths: Integers) -> Integers:
    """For each sentence, how often a token follows itself. CTC needs a blank between the two."""
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    again = (tokens[1:] == tokens[:-1]) & (sentence[1:] == sentence[:-1])
    return np.bincount(sentence[1:][again], minlength=len(lengths))


def describe(prepared: dict[str, Path], frames_per_token: int, from_scratch: bool = False) -> str:
    """Summarise the prepared corpora, with any warnings.

    `from_scratch` is whether a model has to learn a real language from these corpora alone.
    """
    lines, advice, sources = [], [], 0
    for name, folder in prepared.items():
        facts = read_versioned(folder / STATISTICS, STATISTICS_FORMAT)
        read = sum(text["read"] for text in facts["texts"])
        lines.append(f"{TITLES[name]}: {read:,} read, {facts['kept']:,} kept")
        for rule, found in facts["rules"].items():
            if found["count"]:
                lines.append(f"  {found['count']:>11,} {rule:<13}{_sample(found['samples'][0])}")
            if rule in CURES and (share := found["count"] / read) > MOST_DROPPED:
                advice.append(f"{share:.0%} of the lines are dropped as {rule}: {CURES[rule]}.")
        if "unalignable" in facts:
            lines += _pair_summary(facts, frames_per_token)
            advice += _advice(facts, frames_per_token)
        sources += facts["kept"] * (name in ("parallel", "source"))
        held = facts["rules"][str(Verdict.HELD_OUT)]["count"]
        if name != "sample" and 0 < held < FEWEST_HELD_OUT and held < read * MOST_HELD_OUT:
            advice.append(
                f"only {held:,} lines are held out, too few to tune on or to score: "
                f"set data.held_out to {held_out_share(read):g}."
            )
    if from_scratch and (problem := too_small(sources)):
        advice.append(problem)
    return "".join(f"{line}\n" for line in [*lines, *(f"Advice: {text}" for text in advice)])


def _sample(pair: list[str]) -> str:
    cut = (x if len(x) <= SHOWN_CHARACTERS else f"{x[:SHOWN_CHARACTERS]}..." for x in pair)
    return f"such as {' | '.join(map(repr, cut))}"


def _unalignable(facts: dict[str, Any], frames: int) -> float:
    return facts["unalignable"][str(min(frames, len(facts["unalignable"])))]


def _pair_summary(facts: dict[str, Any], frames: int) -> list[str]:
    source, target, ratio = facts["source_tokens"], facts["target_tokens"], facts["length_ratio"]
    return [
        f"  subwords: {source:,} in the sources ({source / facts['kept']:.1f} each), "
        f"{target:,} in the targets ({target / facts['kept']:.1f} each); "
        f"{facts['unknown_rate']:.2%} are unknown",
        f"  target length over source length: median {ratio['50']:.2f}, "
        f"nine in ten from {ratio['5']:.2f} to {ratio['95']:.2f}",
        f"  {_unalignable(facts, frames):.2%} of the targets do not fit {frames} frames per token",
    ]


def _advice(facts: dict[str, Any], frames: int) -> list[str]:
    advice = []
    if _unalignable(facts, frames) > MOST_UNALIGNABLE:
        enough = (n for n, share in facts["unalignable"].items() if share <= MOST_UNALIGNABLE)
        cure = "the lines may be out of step; if not, set data.clean.max_ratio"
        if found := next(enough, None):
            cure = f"set student.model.frames_per_token to {found}"
        advice.append(f"a CTC student cannot write a reference that does not fit: {cure}.")
    if facts["unknown_rate"] > MOST_UNKNOWN:
        advice.append("these subwords do not suit this text: train new ones, without init_from.")
    return advice


def list_words(texts: list[Path], output: Path) -> None:
    """Store the words of the texts' targets, by which broken words are counted."""
    known: set[str] = set()
    for file in (x for text in texts for x in target_files(text)):
        lines = stored_lines(file)
        while batch := list(islice(lines, BLOCK)):
            for token in set(" ".join(batch).lower().split()) - known:
                known.update(words(token))
    write_text(output / WORDS, "".join(f"{word}\n" for word in sorted(known)))


def corpus_sizes(prepared: dict[str, Path], filtered: Path | None) -> dict[str, dict[str, int]]:
    """Sentences before and after cleaning, and after the filter, for each part of the data."""
    parts = {}
    for name, folder in prepared.items():
        texts = read_json(folder / STATISTICS)["texts"]
        kinds = {"clean": False, "noisy": True} if name == "parallel" else {name: False}
        for part, noisy in kinds.items():
            own = [text for text in texts if text["noisy"] == noisy]
            read, kept = (sum(text[key] for text in own) for key in ("read", "kept"))
            parts[part] = {"raw_size": read, "cleaned_size": kept}
    if filtered:
        counts = read_json(filtered / "corpus.json")["counts"]
        parts["noisy"]["filtered_size"] = counts.get("noisy kept", 0)
    return parts

"""References that exist as files: each sentence's, found by the line that it was read from."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ddrs.corpus import text
from ddrs.corpus.store import NO_LINE, Corpus
from ddrs.errors import UserError
from ddrs.files import read_json

SAMPLE, MOST_UNLIKE = 1000, 0.1  # sources, and a share of them
MARKUP = re.compile(r"&\w+;|&#\d+;|<unk>")


def given_lines(file: Path, corpus: Corpus) -> Iterator[str]:
    """An empty line for a sentence that the file cannot have: a monolingual one."""
    lines, position = text.stored_lines(file), 0
    for line in map(int, corpus.lines):
        if line == NO_LINE:
            yield ""
        else:
            yield next(islice(lines, line - position, None), "")
            position = line + 1


def check_alignment(given: Path, origin: Path, corpus: Corpus) -> None:
    """`given` is a lines step's output, and `origin` the corpus's folder."""
    count = sum(1 for _ in text.stored_lines(given / text.TARGET))
    has_sources = (given / text.SOURCE).exists()  # a log has, and may lack the last lines
    names = ", ".join(file["name"] for file in read_json(given / text.SUMMARY)["files"])
    if count > corpus.lines_read or (count < corpus.lines_read and not has_sources):
        raise UserError(
            f"{names} has {count} translations, but data.train has {corpus.lines_read} pairs. "
            "Give one for each pair, before cleaning: the lines that `ddrs corpus` prints."
        )
    if has_sources:
        both = zip(
            given_lines(given / text.SOURCE, corpus),
            text.stored_lines(origin / text.SOURCE),
            strict=True,
        )
        alike = [
            _alike(*pair) for pair in islice(both, 0, None, len(corpus) // SAMPLE + 1) if pair[0]
        ]
        if alike.count(False) > MOST_UNLIKE * len(alike):
            raise UserError(
                f"{names}: {alike.count(False)} of {len(alike)} sampled S- lines are not the "
                "sources of data.train with those numbers. Give the text that fairseq translated."
            )


def _alike(logged: str, source: str) -> bool:
    """Whether they share their letters, however they are cased, tokenised and segmented."""
    one, other = ("".join(filter(str.isalnum, MARKUP.sub("", x).lower())) for x in (logged, source))
    grams = [one[i : i + 5] for i in range(max(1, len(one) - 4))]
    return sum(gram in other for gram in grams) >= len(grams) / 2

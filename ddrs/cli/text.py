"""The commands that work on a user's own text."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ddrs.cli.options import Beam, Engine, Model, Precision, Shortlist
from ddrs.corpus.read import decode_lines, read_aligned
from ddrs.corpus.symbols import UNKNOWN
from ddrs.decode.batching import BATCH_SIZE, windows
from ddrs.errors import UserError


def translate(
    model: Model,
    beam: Beam = None,
    batch_size: Annotated[
        int, Option(min=1, help="Sentences in a batch. With 1, each line is answered at once.")
    ] = BATCH_SIZE,
    threads: Annotated[int | None, Option(min=1, help="CPU threads, if not all.")] = None,
    engine: Engine = "auto",
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    precision: Precision = "auto",
    shortlist: Shortlist = True,
) -> None:
    """Translate raw text from standard input to standard output, line for line."""
    from ddrs.decode.translator import Translator

    translator = Translator.load(
        model,
        beam=beam,
        shortlist=shortlist,
        threads=threads,
        engine=engine,
        device=device,
        precision=precision,
    )
    lines = decode_lines(sys.stdin.buffer, "standard input")
    for window in windows(lines, 1 if sys.stdin.isatty() else batch_size):
        for translation in translator.translate(window, batch_size=batch_size):
            sys.stdout.buffer.write(f"{translation}\n".encode())
        sys.stdout.buffer.flush()


def score(
    hypotheses: Annotated[Path, Argument(metavar="HYP", help="Raw translations, one on a line.")],
    references: Annotated[list[Path], Option("--ref", help="A reference. Repeat it for more.")],
    as_json: Annotated[bool, Option("--json", help="Print unrounded scores as JSON.")] = False,
) -> None:
    """Print sacreBLEU and chrF with their signatures."""
    from ddrs.metrics.scores import bleu, chrf

    columns = list(zip(*read_aligned(hypotheses, *references), strict=True))
    if not columns:
        raise UserError(f"{hypotheses} is empty: there is nothing to score")
    word_level, character_level = bleu(columns[0], columns[1:]), chrf(columns[0], columns[1:])
    if as_json:
        print(json.dumps(word_level.fields("bleu") | character_level.fields("chrf"), indent=2))
    else:
        print(f"BLEU {word_level.value:6.2f}  {word_level.signature}")
        print(f"chrF {character_level.value:6.2f}  {character_level.signature}")


def segment(model: Model) -> None:
    """Write target-language text as a model's subwords, to estimate your own LM on."""
    from ddrs.corpus.subwords import load_subwords

    subwords = load_subwords(model)
    for line in decode_lines(sys.stdin.buffer, "standard input"):
        symbols = (subwords.symbols[i] for i in subwords.encode_target(line) if i != UNKNOWN)
        sys.stdout.buffer.write(f"{' '.join(symbols)}\n".encode())

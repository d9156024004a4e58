"""The commands that work on a user's own text."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ddrs.corpus.read import decode_lines, read_aligned
from ddrs.corpus.symbols import UNKNOWN
from ddrs.decode.batching import BATCH_SIZE, windows
from ddrs.errors import UserError

Model = Annotated[Path, Argument(help="A model folder: results/NAME/models/VARIANT.")]
Beam = Annotated[int | None, Option(min=1, help="Beam width, if not the model's own.")]
Engine = Annotated[str, Option(help="auto, torch, onnx (CTC) or ctranslate2 (autoregressive).")]
Precision = Annotated[str, Option(help="auto, int8 (CPU), float16 (GPU) or float32.")]
Shortlist = Annotated[bool, Option(help="Use the model's shortlist, if it has one.")]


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


def export(
    model: Model,
    output: Annotated[Path, Argument(help="A new folder.")],
    precision: Precision = "auto",
) -> None:
    """Write a model for a service: it starts fast, and translates without torch."""
    from ddrs.decode.export import export_model

    print(f"{output}: for {export_model(model, output, precision)}")


def import_fairseq(
    checkpoint: Annotated[Path, Argument(help="A fairseq Transformer's .pt file.")],
    dictionary: Annotated[
        Path, Option("--dict", help="Its dict.LANG.txt: the source's, or both's.")
    ],
    output: Annotated[Path, Option(help="A new model folder.")],
    target_dict: Annotated[Path | None, Option(help="The target's, if it is another.")] = None,
    codes: Annotated[
        Path | None, Option(help="Its BPE codes. Without, it reads and writes segmented text.")
    ] = None,
    source: Annotated[str | None, Option(help="Its source language, such as en.")] = None,
    target: Annotated[str | None, Option(help="Its target language.")] = None,
) -> None:
    """Convert a fairseq checkpoint to a model folder. It needs no fairseq."""
    from ddrs.fairseq.importer import import_model

    dictionaries = dictionary, target_dict or dictionary
    print(f"{output}: {import_model(checkpoint, dictionaries, codes, (source, target), output)}")


def speed(
    models: Annotated[list[Path], Argument(help="Model folders. The first is the baseline.")],
    source: Annotated[Path, Option(help="Raw text to translate.")],
    references: Annotated[
        list[Path] | None, Option("--ref", help="A reference, for the timed output's BLEU.")
    ] = None,
    scenarios: Annotated[
        list[str] | None,
        Option(
            "--scenario",
            help="gpu, all-cores or one-core, then -latency, -batched or -batch-N. "
            "Repeat it for more. The default is Helcl's five.",
        ),
    ] = None,
    repeats: Annotated[int, Option(min=1, help="Timed runs for each row.")] = 3,
    beam: Beam = None,
    engine: Engine = "auto",
    precision: Precision = "auto",
    shortlist: Shortlist = True,
    as_csv: Annotated[bool, Option("--csv", help="Print unrounded figures as CSV.")] = False,
) -> None:
    """Time models from raw text to raw text, and print a table."""
    from ddrs.report.comparison import compare

    options = {"beam": beam, "engine": engine, "precision": precision, "shortlist": shortlist}
    table = compare(models, options, scenarios, source, references or [], repeats)
    print(table.csv() if as_csv else table.markdown(), end="")

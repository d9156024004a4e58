"""The commands that work on a user's own text."""

import json
import logging
import math
import re
import sys
from collections.abc import Iterator
from itertools import chain, takewhile, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ddrs.cli.options import Beam, Engine, Glossary, Memory, Model, Precision, Shortlist, TrustCode
from ddrs.cli.output import is_same_file, refuse_writing_over, write_lines, writing_to
from ddrs.decode.batching import BATCH_SIZE, windows
from ddrs.errors import UserError
from ddrs.formats.read import STANDARD_INPUT, Row, decode, side_by_side, split_lines, standard_input
from ddrs.span_patterns import UNSPACED
from ddrs.text.symbols import UNKNOWN

if TYPE_CHECKING:
    from ddrs.config.data import Reading
    from ddrs.decode.translator import Translator
    from ddrs.formats.fill_po import Unfilled
    from ddrs.text.layer import Translation

log = logging.getLogger(__name__)

BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xfe\xff"  # the bytes that they consist of
# These are translated whole, since their tags, scripts and fences of code span lines.
HTML, MARKDOWN = ("html", "htm", "xhtml"), ("md", "markdown")
HTML_START = re.compile(r"\s*+<(?:!doctype\s+)?html\b", re.I)

Encoding = Annotated[str | None, Option(help="The input's encoding, if not UTF-8: cp1252, say.")]
Segmented = Annotated[bool | None, Option(help="Take out subword marks, or keep them as text.")]
Detokenise = Annotated[bool, Option("--detokenise", help="Undo Moses's tokens and escapes.")]
Unescape = Annotated[bool | None, Option(help="Undo escapes such as &amp;, or keep them as text.")]


def _input_windows(lines: Iterator[str], batch_size: int) -> Iterator[list[str]]:
    """A fault in the input is raised only after all the lines before it."""
    faults = []

    def until_a_fault() -> Iterator[str]:
        try:
            yield from lines
        except UserError as fault:
            faults.append(fault)

    yield from windows(until_a_fault(), batch_size)
    if faults:
        raise faults[0]


def _to_translate(
    file: Path | None, encoding: str | None, at_once: bool
) -> Iterator[str] | list[tuple[str, bool]] | bytes:
    """A text's lines, Markdown's runs or a whole .po file. With `at_once`, one block decides."""
    from ddrs.formats.input_file import HEAD, SUFFIXES, root_format
    from ddrs.formats.po import GAP, MO_MAGIC, PO_START
    from ddrs.formats.unpack import Entry

    name, entry = file or STANDARD_INPUT, Entry(file).only() if file else None
    blocks = entry.blocks() if entry else standard_input()
    first, head, suffix = b"", "", Path(entry.name).suffix[1:] if entry else ""
    for block in blocks:  # a catalogue may start with any amount of comments
        first += block
        head = first.replace(b"\0", b"").lstrip(BYTE_ORDER_MARKS).decode("latin-1")
        if at_once or len(first) > HEAD or not re.fullmatch(rf"{GAP}\w*+\s*+", head):
            break
    if suffix in ("po", "pot") or PO_START.match(head):
        return first + b"".join(blocks)
    if first[:4] in MO_MAGIC or {SUFFIXES.get(suffix), root_format(head)} & {"mo", "xliff", "tmx"}:
        raise UserError(f"{name} cannot be translated as it is: give a .po file, or plain lines")
    lines = split_lines(decode(chain([first], blocks), name, encoding), name)
    if suffix.lower() in MARKDOWN:
        from ddrs.formats.markdown import markdown_runs

        return markdown_runs(list(lines))
    is_document = first and (suffix.lower() in HTML or HTML_START.match(head))
    return iter(["\n".join(lines)]) if is_document else lines


def _is_typed() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _as_json(source: str, translation: "Translation") -> str:
    known = not math.isnan(translation.confidence)
    confidence = {"confidence": round(translation.confidence, 4) if known else None}
    line = json.dumps({"source": source} | vars(translation) | confidence, ensure_ascii=False)
    return re.sub("[\x85\u2028\u2029]", lambda x: f"\\u{ord(x[0]):04x}", line)  # no line breaks


def translate(
    model: Model,
    file: Annotated[
        Path | None, Argument(help="Lines of text, or a .po file. If not given, standard input.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A file to write. It may be the .po to fill.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Add each line's confidence, and what is repaired or missing.")
    ] = False,
    beam: Beam = None,
    batch_size: Annotated[
        int, Option(min=1, help="Sentences in a batch. With 1, each line is answered at once.")
    ] = BATCH_SIZE,
    threads: Annotated[int | None, Option(min=1, help="CPU threads, if not all.")] = None,
    engine: Engine = "auto",
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    precision: Precision = "auto",
    shortlist: Shortlist = True,
    protect: Annotated[
        list[str] | None, Option(help="A regular expression of text to copy. Repeat it for more.")
    ] = None,
    accelerators: Annotated[
        str | None, Option(help="The marks of menu keys, such as ~_, if not the model's own.")
    ] = None,
    split_sentences: Annotated[
        bool | None, Option(help="Split lines into sentences, if not as the model was trained.")
    ] = None,
    glossary: Glossary = None,
    memory: Memory = None,
    encoding: Encoding = None,
    trust_code: TrustCode = False,
) -> None:
    """Translate lines of text, an HTML or Markdown file, or the empty entries of a .po file."""
    from ddrs.decode.translator import Translator

    file = None if file == Path("-") else file
    if output in (None, Path("-")) or is_same_file(output, sys.stdout):
        output = None
        refuse_writing_over(file or sys.stdin)
    window_size = 1 if not file and _is_typed() else batch_size
    lines = _to_translate(file, encoding, at_once=window_size == 1)
    # Filling only adds to a file. Anything else would replace the source, or its archive.
    in_place = is_same_file(file or sys.stdin, output)
    if not in_place:
        refuse_writing_over(glossary, memory, output=output)
    elif output and (as_json or lines != output.read_bytes()):
        refuse_writing_over(file or sys.stdin, output=output)
    translator = Translator.load(
        model,
        beam=beam,
        shortlist=shortlist,
        threads=threads,
        engine=engine,
        device=device,
        precision=precision,
        trust_code=trust_code,
        protect=protect or [],
        accelerators=accelerators,
        split_sentences=split_sentences,
        glossary=glossary,
        memory=memory,
    )
    if isinstance(lines, bytes):
        from ddrs.formats.fill_po import Unfilled

        catalogue = Unfilled(lines, file or STANDARD_INPUT, translator.languages[1], encoding)
        _fill(catalogue, translator, output, as_json, batch_size)
        return
    with writing_to(output) as write:
        if isinstance(lines, list):
            prose = [run for run, is_prose in lines if is_prose]
            if not as_json:
                texts = iter(translator.translate(prose, batch_size=batch_size))
                write_lines((next(texts) if x else run for run, x in lines), write)
                return
            lines = iter(prose)
        for window in _input_windows(lines, window_size):
            if as_json:
                scored = translator.translate_with_scores(window, batch_size=batch_size)
                write_lines(map(_as_json, window, scored), write)
            else:
                write_lines(translator.translate(window, batch_size=batch_size), write)


def _fill(
    catalogue: "Unfilled",
    translator: "Translator",
    output: Path | None,
    as_json: bool,
    batch_size: int,
) -> None:
    """Write the filled catalogue, or with `as_json` the texts that would fill it."""
    from ddrs.text.layer import Translation

    own = catalogue.reuse(lambda pairs: translator.memory_of(pairs).find)
    sources = catalogue.sources
    with writing_to(output) as write:
        if as_json:
            known = [Translation(text, 1.0, [], [], from_memory=True) for _, text in own]
            scored = translator.translate_with_scores(sources, batch_size=batch_size)
            write_lines(map(_as_json, [x for x, _ in own] + sources, known + scored), write)
            return
        content, count = catalogue.filled(translator.translate(sources, batch_size=batch_size))
        write(content)
    print(f"entries filled and marked fuzzy: {count}", file=sys.stderr)


def score(
    hypotheses: Annotated[
        list[Path],
        Argument(metavar="HYP...", help="Translations, one on a line. The first is the baseline."),
    ],
    references: Annotated[
        list[Path], Option("--ref", help="A file of one or more references. Repeat it for more.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print unrounded scores as JSON.")] = False,
    language: Annotated[
        str | None, Option(help="The translations' language, which chooses BLEU's tokeniser.")
    ] = None,
    lowercase: Annotated[bool, Option("--lowercase", help="Ignore case.")] = False,
    encoding: Encoding = None,
    segmented: Segmented = None,
    detokenise: Detokenise = False,
    unescape: Unescape = None,
    source: Annotated[
        Path | None, Option(help="The sources, for the columns of what the translations lost.")
    ] = None,
    spans: Annotated[
        bool | None,
        Option(help="Score tags, variables and code. By default, only if few."),
    ] = None,
) -> None:
    """Print sacreBLEU and chrF. Several outputs get a table, with paired tests and error counts."""
    from ddrs.config.data import Reading
    from ddrs.metrics.scores import Scope, bleu, chrf

    if len(hypotheses) > 1:
        _refuse_loose_reference(hypotheses, references[0], sys.argv)
    reading = Reading(
        encoding=encoding or None, segmented=segmented, detokenise=detokenise, unescape=unescape
    )
    raw = reading.model_copy(update={"detokenise": False})
    files = [_rows(path, reading, language, single=True) for path in hypotheses]
    files += [_rows(source, raw, None, single=True)] if source else []
    files += [_rows(path, raw, language, single=False) for path in references]
    rows = side_by_side(files, [*hypotheses, *filter(None, [source]), *references])
    columns = list(zip_longest(*rows, fillvalue=""))
    if not columns:
        raise UserError(f"{hypotheses[0]} is empty: there is nothing to score")
    outputs, sources = columns[: len(hypotheses)], columns[len(hypotheses)] if source else None
    targets = columns[len(hypotheses) + bool(source) :]
    if not any(map(str.strip, chain(*targets))):
        raise UserError(f"{references[0]} has only blank lines: there is nothing to score against")
    letters = "".join(filter(str.isalpha, "".join(targets[0][:1000])))
    if not language and 2 * len(re.findall(f"[{UNSPACED}]", letters)) > len(letters):
        log.warning("The references' script has no spaces: BLEU misleads without --language")
    for path, output in zip(hypotheses, outputs, strict=True):
        _warn_of_decomposed_accents(path, [output, *targets], language, lowercase)
    scope = Scope.of(targets[0], None if spans is None else not spans)
    if len(outputs) > 1 or source:
        from ddrs.report.comparison import compare_outputs

        named = list(zip(map(str, hypotheses), outputs, strict=True))
        table = compare_outputs(named, targets, sources, language, lowercase, scope)
        write_lines([(table.json() if as_json else table.markdown()).removesuffix("\n")])
        return
    written, *wanted = map(scope.prose, [outputs[0], *targets])
    found = bleu(written, wanted, language, lowercase).fields("bleu")
    found = scope.signed(found | chrf(written, wanted, lowercase).fields("chrf"))
    if as_json:
        write_lines([json.dumps(found, indent=2)])
    else:
        names = {"bleu": "BLEU", "chrf": "chrF"}
        write_lines(f"{y} {found[x]:6.2f}  {found[f'{x}_signature']}" for x, y in names.items())


def _refuse_loose_reference(systems: list[Path], reference: Path, arguments: list[str]) -> None:
    """The parser takes the R2 of `--ref R R2` for a system, and does not tell where it stood."""
    before = list(takewhile(lambda word: word.split("=")[0] != "--ref", arguments))
    only_after = set(map(Path, arguments)) - set(map(Path, before))
    if loose := [system for system in systems if system in only_after]:
        raise UserError(
            f"is {loose[0]} a reference or a system? Give each reference its own option, as in "
            f"`--ref {reference} --ref {loose[0]}`, and put the systems before them."
        )


def _warn_of_decomposed_accents(
    path: Path, texts: list[tuple[str, ...]], language: str | None, lowercase: bool
) -> None:
    """Warn if composing accents changes BLEU. `texts` are an output and its references."""
    from ddrs.metrics.scores import bleu, comparable

    if (composed := list(map(comparable, texts))) != list(map(list, texts)):
        own, other = (bleu(x[0], x[1:], language, lowercase).value for x in (texts, composed))
        if abs(other - own) >= 0.005:
            log.warning(
                "Some accents are characters of their own (Unicode's NFD), and do not match "
                f"composed letters (NFC). With all text composed, BLEU is {other:.2f} for {path}"
            )


def _rows(path: Path, reading: "Reading", language: str | None, single: bool) -> Iterator[Row]:
    from ddrs.formats.reader import Reader
    from ddrs.formats.unpack import Entry

    is_log, rows = Reader(reading).lines(Entry(path), language)
    for row in rows:
        if is_log:
            row = row[1:2] if single else row[1:]
        if single and len(row) > 1:
            raise UserError(
                f"{path} holds {len(row)} translations of a sentence: give one system's"
            )
        yield row


def segment(model: Model, encoding: Encoding = None) -> None:
    """Write target-language text as a model's subwords, to estimate your own LM on."""
    from ddrs.text.subwords import load_subwords

    refuse_writing_over(sys.stdin)
    subwords = load_subwords(model)
    lines = split_lines(decode(standard_input(), STANDARD_INPUT, encoding), STANDARD_INPUT)
    for window in _input_windows(lines, 1 if _is_typed() else BATCH_SIZE):
        encoded = map(subwords.encode_target, window)
        write_lines(" ".join(subwords.symbols[i] for i in x if i != UNKNOWN) for x in encoded)

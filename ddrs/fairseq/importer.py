"""A user's fairseq checkpoint, dictionaries and codes, as a model folder that decodes as it did."""

from pathlib import Path

from ddrs.corpus.dictionaries import Dictionaries
from ddrs.corpus.read import read_lines
from ddrs.corpus.symbols import SPECIALS
from ddrs.errors import UserError
from ddrs.experiment.schema import Decoding
from ddrs.fairseq.checkpoint import Checkpoint
from ddrs.fairseq.convert import architecture, write_model
from ddrs.files import new_folder
from ddrs.model.folder import Blueprint, ModelSettings

# fairseq's defaults.
DECODING = Decoding(beam=5, length_penalty=1)
MAX_OUTPUT, MAX_POSITIONS = 200, 1024


def import_model(
    path: Path, dictionaries: tuple[Path, Path], codes: Path | None, output: Path
) -> ModelSettings:
    checkpoint = Checkpoint.read(path)
    shape, given = architecture(checkpoint), checkpoint.settings
    source, target = (
        _symbols(file, checkpoint, stack)
        for file, stack in zip(dictionaries, ("encoder", "decoder"), strict=True)
    )
    languages = str(given.get("source_lang", "en")), str(given.get("target_lang", "en"))
    subwords = Dictionaries(source, target, _codes(codes) if codes else None, languages)
    blueprint = Blueprint(
        architecture=shape,
        vocabulary=len(SPECIALS) + len(target),
        source_vocabulary=len(SPECIALS) + len(source),
        max_length=min(MAX_POSITIONS, given.get("max_source_positions", MAX_POSITIONS)) - 2,
        max_output=min(MAX_OUTPUT, given.get("max_target_positions", MAX_POSITIONS) - 1),
        writes_unknown=True,
    )
    settings = ModelSettings(blueprint=blueprint, decoding=DECODING)
    with new_folder(output) as folder:
        write_model(checkpoint, settings, folder)
        subwords.save(folder)
    return settings


def _symbols(path: Path, checkpoint: Checkpoint, stack: str) -> list[str]:
    symbols = []
    for number, line in enumerate(read_lines(path), 1):
        symbol, _, count = line.rstrip().removesuffix(" #fairseq:overwrite").rpartition(" ")
        if not symbol or not count.isdigit():
            raise UserError(f"{path}, line {number}: expected `SYMBOL COUNT`, as in dict.LANG.txt")
        symbols.append(symbol)
    table = checkpoint.weights.get(f"{stack}.embed_tokens.weight")
    if table is not None and len(table) != len(SPECIALS) + len(symbols):
        raise UserError(
            f"{path} has {len(symbols)} symbols, but the {stack} of {checkpoint.path} has "
            f"{len(table) - len(SPECIALS)}: give the dictionary that it was trained with. "
            "Separate vocabularies take --dict SOURCE --target-dict TARGET."
        )
    return symbols


def _codes(path: Path) -> str:
    lines = [line for line in read_lines(path) if line]
    if lines and len(lines[0].split(" ")) == 3 and not lines[0].startswith("#"):
        # fastBPE's are subword-nmt's of version 0.2, with a count on each line.
        lines = ["#version: 0.2", *(line.rpartition(" ")[0] for line in lines)]
    if not lines or any(len(line.strip(" ").split(" ")) != 2 for line in lines):
        raise UserError(f"{path} is not a file of BPE codes from subword-nmt or fastBPE")
    return "".join(f"{line}\n" for line in lines)

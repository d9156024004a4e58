"""A look at the prepared text in words, with advice where training would go badly."""

from typing import Any

from ddrs.corpus.look import FILE, FORMAT
from ddrs.experiment.results import StepFolder
from ddrs.files import read_versioned

TITLES = {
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


def describe(prepared: dict[str, StepFolder], frames_per_token: int) -> str:
    lines, advice = [], []
    for name, folder in prepared.items():
        look = read_versioned(folder.output / FILE, FORMAT)
        read = sum(text["read"] for text in look["texts"])
        lines.append(f"{TITLES[name]}: {read:,} read, {look['kept']:,} kept")
        for rule, found in look["rules"].items():
            if found["count"]:
                lines.append(f"  {found['count']:>11,} {rule:<13}{_sample(found['samples'][0])}")
            if rule in CURES and (share := found["count"] / read) > MOST_DROPPED:
                advice.append(f"{share:.0%} of the lines are dropped as {rule}: {CURES[rule]}.")
        if "unalignable" in look:
            lines += _of_pairs(look, frames_per_token)
            advice += _advice(look, frames_per_token)
    return "".join(f"{line}\n" for line in [*lines, *(f"Advice: {text}" for text in advice)])


def _sample(pair: list[str]) -> str:
    cut = (x if len(x) <= SHOWN_CHARACTERS else f"{x[:SHOWN_CHARACTERS]}..." for x in pair)
    return f"such as {' | '.join(map(repr, cut))}"


def _unalignable(look: dict[str, Any], frames: int) -> float:
    return look["unalignable"][str(min(frames, len(look["unalignable"])))]


def _of_pairs(look: dict[str, Any], frames: int) -> list[str]:
    source, target, ratio = look["source_tokens"], look["target_tokens"], look["length_ratio"]
    return [
        f"  subwords: {source:,} in the sources ({source / look['kept']:.1f} each), "
        f"{target:,} in the targets ({target / look['kept']:.1f} each); "
        f"{look['unknown_rate']:.2%} are unknown",
        f"  target length over source length: median {ratio['50']:.2f}, "
        f"nine in ten from {ratio['5']:.2f} to {ratio['95']:.2f}",
        f"  {_unalignable(look, frames):.2%} of the targets do not fit {frames} frames per token",
    ]


def _advice(look: dict[str, Any], frames: int) -> list[str]:
    advice = []
    if _unalignable(look, frames) > MOST_UNALIGNABLE:
        enough = (n for n, share in look["unalignable"].items() if share <= MOST_UNALIGNABLE)
        cure = "the lines may be out of step; if not, set data.clean.max_ratio"
        if found := next(enough, None):
            cure = f"set student.model.frames_per_token to {found}"
        advice.append(f"a CTC student cannot write a reference that does not fit: {cure}.")
    if look["unknown_rate"] > MOST_UNKNOWN:
        advice.append("these subwords do not suit this text: train new ones, without init_from.")
    return advice

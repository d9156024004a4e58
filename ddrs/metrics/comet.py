"""COMET (Rei et al., 2020), by its own command: unbabel-comet needs an environment of its own."""

import json
import math
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from ddrs.errors import UserError
from ddrs.metrics.needs import COMET_CHECKPOINT, COMET_COMMAND, lacking_comet, model_folder
from ddrs.metrics.scores import Lines, Score, check_aligned, present


def comet(
    sources: Lines, hypotheses: Lines, references: Sequence[Lines], model: str, gpus: int
) -> Score:
    """The mean over sentences of the mean over each one's references, on the model's own scale.

    `model` is a folder, or the name of one in the Hugging Face cache. At most one GPU is used.
    """
    check_aligned(hypotheses, references, sources)
    if missing := lacking_comet(model):
        raise UserError(missing)
    given = [[x for x in row if x is not None] for row in zip(*present(references), strict=True)]
    triples = [(sources[i], hypotheses[i], x) for i, row in enumerate(given) for x in row]
    scores = iter(_segment_scores(triples, model, gpus))
    value = fmean(fmean([next(scores) for _ in row]) for row in given)
    if not math.isfinite(value):
        raise UserError(f"COMET's {model} gave {value}: copy the model again, or name another")
    counts = {len(row) for row in given}
    name = Path(model).resolve().name if Path(model).is_dir() else model
    return Score(value, f"nrefs:{min(counts) if len(counts) == 1 else 'var'}|model:{name}")


def _segment_scores(triples: Sequence[Lines], model: str, gpus: int) -> list[float]:
    checkpoint = (model_folder(model) / COMET_CHECKPOINT).absolute()
    with tempfile.TemporaryDirectory() as name:
        output = Path(name, "scores.json")
        command = [COMET_COMMAND, "--model", str(checkpoint), "--to_json", str(output)]
        command += ["--gpus", str(min(gpus, 1)), "--num_workers", "0", "--quiet", "--only_system"]
        sides = zip(*triples, strict=True)
        for side, lines in zip(("sources", "translations", "references"), sides, strict=True):
            # To COMET a lone carriage return would end a line.
            text = "".join(" ".join(line.splitlines()) + "\n" for line in lines)
            Path(name, side).write_text(text, encoding="utf-8")
            command += [f"--{side}", str(Path(name, side))]
        done = subprocess.run(
            command, env=_environment(), capture_output=True, text=True, errors="replace"
        )
        if done.returncode or not output.is_file():
            last = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            raise UserError(
                f"{COMET_COMMAND} failed on {model}: {last}\n"
                "Check the model, and that the command is the one of envs/comet.yaml"
            )
        [segments] = json.loads(output.read_bytes()).values()
    return [segment["COMET"] for segment in segments]


def _environment() -> dict[str, str]:
    """Without this Python's modules, or the job's variables: Lightning would look for ranks."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "SLURM_"))}
    return kept | {"HF_HUB_OFFLINE": "1"}

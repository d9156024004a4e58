"""Run fairseq's commands, from an environment of their own. To them a subword's name is its id."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ddrs.corpus.symbols import SPECIALS
from ddrs.errors import Interrupted, UserError
from ddrs.jobs.processes import end_with_parent

LANGUAGES = ("source", "target")
LOG = "fairseq.log"


def run(command: str, flags: Mapping[str, object], folder: Path, *words: Path) -> Iterator[str]:
    """Yield the lines that it prints. Its errors go to the end of fairseq.log in `folder`."""
    if not (program := shutil.which(f"fairseq-{command}")):
        raise UserError(
            f"fairseq-{command} is not on PATH: run with --sdm conda, or add the bin folder of an "
            "environment made from envs/fairseq.yaml to the end of PATH"
        )
    environment = {name: x for name, x in os.environ.items() if name != "PYTHONPATH"}
    # It is given only the checkpoints that it wrote itself. Seeing Slurm, it would plan ranks anew.
    environment |= {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "PYTHONUNBUFFERED": "1"}
    environment = {name: x for name, x in environment.items() if not name.startswith("SLURM_")}
    with (
        (folder / LOG).open("ab") as errors,
        subprocess.Popen(
            [program, *map(str, words), *arguments(flags)],
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
            env=environment,
            preexec_fn=end_with_parent,
        ) as child,
    ):
        assert child.stdout
        try:
            yield from child.stdout
        except BaseException:
            child.kill()
            raise
    if child.returncode < 0:
        raise Interrupted(f"fairseq-{command} was killed")
    if child.returncode:
        last = (folder / LOG).read_text(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"fairseq-{command} failed: {last} (see {folder / LOG})")


def arguments(flags: Mapping[str, object]) -> list[str]:
    """True stands for a flag without a value, and False for none."""
    given = {name: value for name, value in flags.items() if value is not False}
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]


def write_dictionary(path: Path, vocabulary: int) -> None:
    path.write_text("".join(f"{i} 1\n" for i in range(len(SPECIALS), vocabulary)))


def write_sentences(path: Path, sentences: Iterable[list[int]]) -> None:
    with path.open("w") as file:
        file.writelines(" ".join(map(str, ids)) + "\n" for ids in sentences)

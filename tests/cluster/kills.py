"""kill -9 a tiny workflow at seeded random moments: it must end as an unbroken run does.

    make test-kills [FLAGS="--kills 20 --seed 1"]

A kill hits the whole run, Snakemake alone or one job alone. The same command then runs again, and
a run that finishes is compared and followed by a fresh one, until there have been so many kills.
"""

import argparse
import random
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.experiments import ROOT, Lab, started

TRAINING = {"training": {"updates": 300, "checkpoints": 10, "average": 2, "dropout": 0.1}}
TABLE = {
    "name": "main",
    "variants": ["teachers", "ddrs", "ddrs-beam-lm"],
    "columns": ["updates", "bleu", "bleu_interval", "bleu_p", "chrf"],  # times never repeat
}
CONFIG = {
    "teacher": TRAINING,
    "student": TRAINING,
    "finetune": {"training": {"updates": 60, "checkpoints": 6}},
    "tables": [TABLE, "diversity"],
}


def fresh(folder):
    folder.mkdir()
    lab = Lab(folder)
    lab.config(**CONFIG)
    return lab


def outcome(lab):
    patterns = "steps/*/output/*", "micro/models/*/[!.]*", "micro/tables/*"
    files = (file for pattern in patterns for file in lab.results.glob(pattern))
    return {file.relative_to(lab.results): file.read_bytes() for file in files}


def victims(snakemake, whom, rng):
    family = snakemake.children(recursive=True)
    jobs = [process for process in family if "ddrs" in process.cmdline()]
    if whom == "one job" and jobs:
        return [rng.choice(jobs)]
    return [snakemake, *family] if whom == "the whole run" else [snakemake]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng, root = random.Random(arguments.seed), Path(tempfile.mkdtemp(prefix="ddrs-kills-"))
    unbroken, start = fresh(root / "unbroken"), time.monotonic()
    assert unbroken.snakemake().returncode == 0
    seconds, expected = time.monotonic() - start, outcome(unbroken)
    print(f"In {root}, an unbroken run took {seconds:.0f} s and made {len(expected)} files.")

    kills, runs, lab = 0, 0, None
    with ExitStack() as groups:  # orphans live on until the end
        while kills < arguments.kills or lab:
            lab = lab or fresh(root / f"broken-{(runs := runs + 1)}")
            log = groups.enter_context((lab.path / "log").open("a"))
            command = "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores", 2
            run = groups.enter_context(started(*command, cwd=lab.path, stdout=log, stderr=log))
            delay = rng.uniform(0.5, seconds / 4) if kills < arguments.kills else None
            try:
                code = run.wait(delay)
            except subprocess.TimeoutExpired:
                whom = rng.choice(["the whole run", "Snakemake", "one job"])
                with suppress(psutil.NoSuchProcess):  # it ended just now, and there is no kill
                    for process in victims(psutil.Process(run.pid), whom, rng):
                        process.kill()
                    kills += 1
                    done = len(list(lab.results.glob("steps/*/output")))
                    print(f"kill {kills}: {whom}, after {delay:.1f} s, with {done} steps done")
                run.wait()
                continue
            assert code == 0, f"the rerun failed: see {lab.path / 'log'}"
            found = outcome(lab)
            differing = [x for x in found.keys() | expected if found.get(x) != expected.get(x)]
            assert not differing, f"in {lab.path}, these differ: {differing}"
            print(f"run {runs} finished, and all its files are those of the unbroken run")
            lab = None


if __name__ == "__main__":
    main()

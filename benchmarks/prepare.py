"""How preparing scales: time and peak memory at two sizes, and how soon training starts.

    python benchmarks/prepare.py newstest2014.en newstest2014.de FOLDER

The pairs are SYNTHETIC: each joins the first half of one real pair to the second half of another.
Text and subwords are those of the `base` preset, with all its cleaning. Linux only.
"""

import argparse
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ddrs.config.experiment import load_experiment
from ddrs.files import disk_use, size_text
from ddrs.formats.read import read_aligned
from ddrs.workflow.planning.plan import make_plan
from ddrs.workflow.results import StepFolder, step_folder

CONFIG = """\
name: scale
preset: base
data:
  source_language: en
  target_language: de
  train: {source: train.en, target: train.de}
teacher:
  model: {size: small}
  training: {tokens_per_update: 1000}
"""


def synthesise(pairs: list[tuple[str, ...]], count: int, folder: Path) -> None:
    def halves(line: str) -> tuple[str, str]:
        words = line.split()
        return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])

    for side, language in enumerate(("en", "de")):
        parts, rng = [halves(pair[side]) for pair in pairs], random.Random(1)
        with (folder / f"train.{language}").open("w", encoding="utf-8") as file:
            for number in rng.sample(range(len(pairs) ** 2), count):
                first, second = divmod(number, len(pairs))
                print(parts[first][0], parts[second][1], file=file)


def start(step: StepFolder, *flags: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "ddrs", "run-step", str(step.path), *flags]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def peak_memory(step: StepFolder) -> int:
    """Run it, and return the most that its processes held together."""
    process, peak = start(step), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.3)
    if process.returncode:
        sys.exit(f"{step.path} failed: see its job.log")
    return peak


def seconds_to_first_update(step: StepFolder) -> float:
    """From the start of the process, until that update's checkpoint is there."""
    started = time.perf_counter()
    with start(step, "--checkpoint-seconds", "0") as process:
        while not step.last_saved() and process.poll() is None:
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        process.kill()
    if not step.last_saved():
        sys.exit(f"{step.path} failed: see its job.log")
    return seconds


def measure(folder: Path) -> tuple[float, int, int, float]:
    (folder / "config.yaml").write_text(CONFIG)
    started, results = time.perf_counter(), folder / "results"
    plan, steps = make_plan(load_experiment(folder / "config.yaml"), results)
    teacher, peak = plan.models["teacher-1"].model, 0

    def run_inputs(name: str) -> StepFolder:
        nonlocal peak
        for needed in steps[name].needs:
            if not step_folder(results, needed).output.exists():
                peak = max(peak, peak_memory(run_inputs(needed)))
        (step := step_folder(results, name)).write(steps[name])
        return step

    training = run_inputs(teacher)
    seconds = time.perf_counter() - started
    return seconds, peak, disk_use([results]), seconds_to_first_update(training)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "target", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--pairs", type=int, nargs="+", default=[450_000, 4_500_000])
    arguments = parser.parse_args()
    pairs = list(read_aligned(arguments.source, arguments.target))
    print("| pairs | seconds | peak memory | disk | seconds to the first update |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    for count in arguments.pairs:
        (folder := arguments.folder / str(count)).mkdir(parents=True)
        synthesise(pairs, count, folder)
        seconds, peak, disk, first = measure(folder)
        print(
            f"| {count:,} | {seconds:.0f} | {size_text(peak)} | {size_text(disk)} | {first:.1f} |"
        )


if __name__ == "__main__":
    main()

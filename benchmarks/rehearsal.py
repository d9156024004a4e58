"""Rehearse wmt14-en-de: each step's time and peak memory, beside the Slurm profile's limits.

    python benchmarks/rehearsal.py newstest2014.en newstest2014.de FOLDER --pairs 4500000

The pairs are SYNTHETIC, as in prepare.py. What needs a GPU's speed is left out: the models are
tiny and make a few updates, and one command that drops a word stands for all three teachers. The
student is killed after its first checkpoint, so that its row is that of a resumed job. Times are
the processor's, summed over the step's processes. Linux only.
"""

import argparse
import os
from graphlib import TopologicalSorter
from pathlib import Path

import yaml
from prepare import peak_memory, seconds_to_first_update, synthesise

from ddrs.config.experiment import load_experiment
from ddrs.config.overrides import overlay
from ddrs.files import size_text
from ddrs.formats.read import read_aligned
from ddrs.progress import duration
from ddrs.workflow import ROOT
from ddrs.workflow.planning.plan import make_plan
from ddrs.workflow.results import step_folder

BRIEF = {"updates": 6, "tokens_per_update": 500, "warmup": 2, "checkpoints": 2, "average": 2}


def write_config(folder: Path, pairs: list[tuple[str, ...]], held_out: int, shards: int) -> Path:
    for side, language in enumerate(("en", "de")):
        lines = "".join(f"{pair[side]}\n" for pair in pairs[:held_out])
        (folder / f"test.{language}").write_text(lines, encoding="utf-8")
    train, test = ({"source": f"{x}.en", "target": f"{x}.de"} for x in ("train", "test"))
    data = {"train": train, "valid": test, "test": {"news": test}, "clean": {"check_copies": False}}
    changes = {
        "data": data,
        "references": [{"command": "awk '{$1 = \"\"; print}'"}] * 3,
        "teacher": {"shards": shards},
        "student": {"model": {"size": "tiny"}, "training": BRIEF},
        "finetune": {"training": BRIEF},
        "variants": {"equipped": {"extends": "ddrs-beam-lm", "student": {"shortlist": {}}}},
        "tables": [{"name": "rehearsal", "variants": ["equipped"]}],
    }
    recipe = yaml.safe_load((ROOT / "recipes/wmt14-en-de.yaml").read_text(encoding="utf-8"))
    (path := folder / "config.yaml").write_text(yaml.safe_dump(overlay(recipe, changes)))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "target", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--pairs", type=int, default=4_500_000)
    parser.add_argument("--held-out", type=int, default=3000, help="sentences to tune and score on")
    parser.add_argument("--shards", type=int, default=8)
    arguments = parser.parse_args()
    pairs, folder = list(read_aligned(arguments.source, arguments.target)), arguments.folder
    folder.mkdir(parents=True, exist_ok=True)  # a second run goes on with the unfinished steps
    synthesise(pairs, arguments.pairs, folder)
    config = write_config(folder, pairs, arguments.held_out, arguments.shards)
    plan, steps = make_plan(load_experiment(config), results := folder / "results")
    profile = yaml.safe_load((ROOT / "slurm/config.yaml").read_text(encoding="utf-8"))

    print("| step | core time | limit | peak memory | limit |\n| --- | ---: | ---: | ---: | ---: |")
    wanted = {name: plan.steps[name] for name in plan.unfinished(results, plan.default_steps)}
    for name in TopologicalSorter(wanted).static_order():
        (folder := step_folder(results, name)).write(step := steps[name])
        if (rule := step.label.partition("-")[0]) == "student":
            seconds_to_first_update(folder)
        started, peak = sum(os.times()[2:4]), peak_memory(folder)
        given = profile["default-resources"] | profile["set-resources"].get(rule, {})
        limits = duration(60 * given["runtime"]), size_text(1e6 * given["mem_mb"])
        runtime, memory = ("login node",) * 2 if step.rule.local else limits
        took = duration(sum(os.times()[2:4]) - started)
        print(f"| {step.label} | {took} | {runtime} | {size_text(peak)} | {memory} |", flush=True)


if __name__ == "__main__":
    main()

"""A project: a config, two profiles, and a Snakefile that includes the installed workflow."""

from pathlib import Path

from ddrs.errors import UserError
from ddrs.experiment.document import suggest
from ddrs.files import write_text
from ddrs.workflow import ROOT

SNAKEFILE = """\
# snakemake --cores all [--profile slurm] [TABLE ...]
#
# The experiment is in config.yaml. The rules are those of the installed ddrs.
from ddrs.workflow import ROOT


include: ROOT / "Snakefile"


rule _default:
    default_target: True
    input:
        rules.all.input,
"""
# Snakemake looks for profiles before it reads any rule, so a project needs copies.
PROFILES = "profiles/default/config.yaml", "slurm/config.yaml"


def recipes() -> dict[str, Path]:
    paths = sorted((ROOT / "recipes").glob("*.yaml"))
    return {"demo": ROOT / "config.yaml"} | {x.stem: x for x in paths if x.stem != "published"}


def recipe_config(name: str) -> str:
    known = recipes()
    if name not in known:
        raise UserError(f"no recipe is called `{name}`; {suggest(name, known)}")
    return known[name].read_text("utf-8")


def create(folder: Path, config: str) -> None:
    """The folder may hold other files, such as the corpus."""
    files = {"config.yaml": config, "Snakefile": SNAKEFILE}
    files |= {name: (ROOT / name).read_text("utf-8") for name in PROFILES}
    for path in (folder / name for name in files):
        obstacles = [x for x in path.parents if x.exists() and not x.is_dir()]
        if path.exists() or path.is_symlink() or obstacles:
            raise UserError(f"{[*obstacles, path][0]} is in the way: name another folder")
    for name, text in files.items():
        write_text(folder / name, text)

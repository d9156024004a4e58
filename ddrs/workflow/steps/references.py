"""The steps that give a corpus its references: distilling shards, and merging them."""

import logging
from typing import TYPE_CHECKING, Literal

from ddrs.config.data import HeldOut
from ddrs.config.models import Toolkit
from ddrs.workflow.steps.base import Job, Needed, Rule, Runs, Step, write_measures
from ddrs.workflow.steps.systems import ModelSpec, SystemSpec

if TYPE_CHECKING:
    from ddrs.teachers.system import System

log = logging.getLogger(__name__)

Origin = SystemSpec | Literal["human"]


def _load(system: "System", job: Job, as_scored: bool = False) -> None:
    """Load a system in its fastest engine, or as a test set is decoded."""
    from ddrs.decode.engines.backend import Backend
    from ddrs.teachers.system import Conditions

    device = job.allocation.device
    backend = Backend("torch", device, "float32") if as_scored else Backend(device=device)
    system.load(Conditions(backend, job.allocation.threads))
    log.info("%s: with %s on %s", job.folder.name, system.engine, system.device)


class DistilStep(Step):
    """Translate one shard of a corpus's sources."""

    kind = "translate"
    rules = {"translate": Rule(gpu=True, cores="share", priority=2)}

    corpus: Needed[str]
    system: Runs[SystemSpec]
    shard: int  # counted from 0
    shards: int
    backend: Toolkit = "ddrs"

    @property
    def label(self) -> str:
        return f"translate-{self.system.label}-{self.shard + 1}of{self.shards}"

    @property
    def tool(self) -> str | None:
        return None if self.backend == "ddrs" else self.backend

    def run(self, job: Job) -> None:
        from ddrs.teachers.distil import distil_shard

        if self.backend == "fairseq":
            from ddrs.teachers.fairseq.teacher import FairseqSystem

            model = self.system
            assert isinstance(model, ModelSpec)
            system: System = FairseqSystem(job.input(model.model), model.decoding, work=job.folder)
        else:
            system = self.system.open(job)
        _load(system, job)
        shard = self.shard, self.shards
        distil_shard(system, job.input(self.corpus), shard, job.folder, job.output)
        measures: dict[str, int | str] = {}
        if system.source_subwords:
            measures |= {"subwords": system.source_subwords, "unknown": system.unknown_subwords}
        if system.fallback:
            measures["warning"] = f"in distillation, {system.fallback}"
        if measures:
            write_measures(job.output, measures)


class TeacherTextStep(Step):
    """Make parallel text of some of the sources in lines steps, with a teacher's translations."""

    kind = "teacher_text"
    rules = DistilStep.rules

    texts: Needed[list[str]]
    system: Runs[SystemSpec]
    held_out: HeldOut | None = None
    most: int | None = None  # sentences, if it is a sample

    @property
    def label(self) -> str:
        part = self.held_out.parts[0] if self.held_out else "sample" if self.most else "text"
        return f"translate-{self.system.label}-{part}"

    def run(self, job: Job) -> None:
        from ddrs.teachers.teacher_text import write_teacher_text

        _load(system := self.system.open(job), job, as_scored=not self.most)
        texts = list(map(job.input, self.texts))
        write_teacher_text(system, texts, self.held_out, self.most, job.folder, job.output)


class MergeStep(Step):
    """Join the shards, and any references that exist, into a corpus with k references."""

    kind = "merge"
    rules = {"merge": Rule(priority=2)}
    incidental = {"shards": True}

    corpus: Needed[str]
    references: list[Origin]
    shards: Needed[list[list[str]]]  # for each origin; none for references that exist
    most: int | None = None  # where a file may hold more references than are wanted
    check_copies: bool = True

    @property
    def label(self) -> str:
        single = all(x == "human" or x.references == 1 for x in self.references)
        return f"merge-k{len(self.references)}" if all(self.shards) and single else "merge"

    @property
    def needs(self) -> list[str]:
        """A merge needs the shards of a system that translates, and not its model."""
        stored = (x for x in self.references if x != "human" and not x.translates)
        return super().needs + [name for spec in stored for name in spec.needs]

    def run(self, job: Job) -> None:
        from ddrs.teachers.merge import human_columns, merge

        corpus, columns = job.input(self.corpus), []
        for origin, shards in zip(self.references, self.shards, strict=True):
            if origin == "human":
                columns += human_columns(corpus)
            else:
                columns += origin.columns(job, corpus, list(map(job.input, shards)))
        summary = merge(corpus, columns[: self.most], job.output, self.check_copies)
        log.info("%s: %s", self.label, summary)

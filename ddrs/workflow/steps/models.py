"""The steps that make models."""

import logging
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ddrs.checksums import sha256
from ddrs.config.base import File
from ddrs.config.models import (
    FRAME_SETTINGS,
    Architecture,
    Decoding,
    ShortlistSize,
    Toolkit,
    Training,
)
from ddrs.config.objectives import ObjectiveSettings, Plugin, Reinforce
from ddrs.errors import UserError
from ddrs.workflow.steps.base import Job, Needed, Rule, Step, WithNeeds, label_of
from ddrs.workflow.steps.corpora import DownloadStep

if TYPE_CHECKING:
    from ddrs.train.loop import TrainingRun

log = logging.getLogger(__name__)

PLUGIN_FIELDS = {"kind": "own_kind"}  # of a TrainStep, where they are not the settings' names


class TrainStep(Step):
    """Train a model on a corpus, from scratch or from the model of the step `start`."""

    kind = "train"
    # A rule for each role, so that a profile can give each its own resources.
    rules = {
        role: Rule(gpu=True, cores="share", priority=priority)
        for role, priority in {"teacher": 3, "student": 1, "finetune": 1}.items()
    }
    incidental = {"valid": True, "after": True}

    role: Literal["teacher", "student", "finetune"]
    corpus: Needed[str]
    start: Needed[str | None] = None
    model: Architecture
    training: Training
    objective: ObjectiveSettings
    # The user's class for a setting of `model` or `training`, which names it as SETTING.py:Class.
    decoder_input: Plugin | None = None
    own_kind: Plugin | None = None
    encoder_layer: Plugin | None = None
    optimiser: Plugin | None = None
    auxiliary_loss: Plugin | None = None
    backend: Toolkit = "ddrs"
    valid: Needed[str]  # scored at each checkpoint; never changes the weights
    after: Needed[list[str]]  # the test sets, so that a fault in one shows before any training

    @property
    def rule_name(self) -> str:
        return self.role

    @property
    def label(self) -> str:
        return f"{self.role}-seed{self.training.seed}"

    @property
    def tool(self) -> str | None:
        return None if self.backend == "ddrs" else self.backend

    @property
    def plugins(self) -> dict[str, Plugin]:
        """The step's classes in a user's files, by their settings. The objective's is `loss`."""
        settings = [*self.model.plugins, *self.training.plugins]
        found = {x: getattr(self, PLUGIN_FIELDS.get(x, x)) for x in settings}
        found["loss"] = self.objective
        return {setting: x for setting, x in found.items() if isinstance(x, Plugin)}

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if self.training.average == 1:
            identity["training"].pop("checkpoints", None)
        if self.model.traits.network and not self.model.traits.has_frames:
            identity["model"] = {
                k: x for k, x in identity["model"].items() if k not in FRAME_SETTINGS
            }
        if isinstance(self.objective, Reinforce) and self.objective.reward_files:
            del identity["objective"]["reward_model"]
        return identity

    def run(self, job: Job) -> None:
        allocation = job.allocation
        if self.backend == "fairseq":
            from ddrs.teachers.fairseq import teacher

            teacher.train(self.training_run(job), job.output, allocation)
        elif allocation.processes * allocation.nodes > 1:
            from ddrs.workflow.launch import launch

            launch(job)
        else:
            from ddrs.train.loop import train

            train(self.training_run(job), job.output, allocation)

    def training_run(self, job: Job) -> "TrainingRun":
        from ddrs.train.loop import TrainingRun

        objective = self.objective
        if isinstance(objective, Plugin):
            objective = objective.model_copy(update={"file": job.locate(objective.file)})
        if isinstance(objective, Reinforce) and objective.reward_files:
            folder = str(job.path(str(objective.reward_model)))
            objective = objective.model_copy(update={"reward_model": folder})
        return TrainingRun(
            job.input(self.corpus),
            self.model,
            self.training,
            objective,
            work=job.folder,
            valid=job.input(self.valid),
            start=job.input(self.start) if self.start else None,
            code={setting: job.files().find(x.file) for setting, x in self.plugins.items()},
            name=self.label,
        )


class ImportStep(Step):
    """Copy a folder that the config names."""

    incidental = {"path": True}

    path: str
    files: dict[str, str]  # and their checksums

    def run(self, job: Job) -> None:
        origin = job.path(self.path)
        for name, checksum in self.files.items():
            shutil.copyfile(origin / name, job.output / name)
            _require_unchanged(origin / name, job.output / name, checksum)


class ImportCorpusStep(ImportStep):
    kind = "replay"
    rules = {"replay": Rule(local=True)}


class ImportModelStep(ImportStep):
    kind = "adopt"
    rules = {"adopt": Rule(local=True)}

    languages: tuple[str, str]  # of the experiment
    use: Literal["teacher", "start"] = "teacher"

    def run(self, job: Job) -> None:
        from ddrs.teachers.models import check_imported

        super().run(job)
        check_imported(job.output, job.path(self.path), self.languages, self.use == "start")


class HubStep(Step):
    """Fetch a pretrained model, for a later step whose machine may have no network."""

    kind = "hub"
    rules = DownloadStep.rules

    model: str
    revision: str  # a commit

    def run(self, job: Job) -> None:
        from ddrs.teachers.pretrained.files import download

        download(self.model, self.revision, job.output)


class ConvertStep(Step):
    """Convert a pretrained model for CTranslate2: a hub step's, or that of a user's folder."""

    kind = "convert"
    rules = {"convert": Rule(priority=3)}
    incidental = {"model": True, "path": True}

    model: str  # as the config names it
    download: Needed[str | None] = None
    path: str | None = None
    files: dict[str, str] = {}  # of the folder, and their checksums

    def run(self, job: Job) -> None:
        from ddrs.teachers.pretrained.files import convert

        origin = job.input(self.download) if self.download else job.path(str(self.path))
        for name, checksum in self.files.items():
            _require_unchanged(origin / name, origin / name, checksum)
        convert(origin, self.model, job.output)


def _require_unchanged(origin: Path, copy: Path, checksum: str) -> None:
    if sha256(copy) != checksum:
        raise UserError(f"{origin} has changed since this run was planned: start the run again")


class ShortlistStep(Step):
    """Learn a lexical shortlist from a corpus, and add it to that of the model `start`."""

    kind = "shortlist"
    rules = {"shortlist": Rule()}

    corpus: Needed[str]
    shortlist: ShortlistSize
    start: Needed[str | None] = None
    # It only renames the step, so that a search with features never gets a release's output,
    # which has no lexicon.
    for_features: bool = False

    @property
    def label(self) -> str:
        return f"shortlist-{self.shortlist.frequent}-{self.shortlist.per_token}"

    def run(self, job: Job) -> None:
        from ddrs.corpus.store import Corpus
        from ddrs.decode.shortlist import Shortlist
        from ddrs.text.subwords import load_subwords
        from ddrs.train.shortlist import learn_shortlist, merged

        corpus, size = job.input(self.corpus), self.shortlist
        vocabulary = len(load_subwords(corpus).symbols)
        learned = learn_shortlist(Corpus(corpus), vocabulary, size.frequent, size.per_token)
        if self.start:
            learned = merged(Shortlist.load(job.input(self.start), vocabulary), learned)
        learned.save(job.output)


class LMStep(Step):
    """Estimate an n-gram model on a corpus's references, or read one for its subwords."""

    kind = "lm"
    rules = {"lm": Rule()}
    incidental = {"download": True}

    corpus: Needed[str]
    order: int | None = None
    megabytes: float | None = None
    start: Needed[str | None] = None  # a model whose LM the estimate is mixed into
    arpa: File | None = None
    download: Needed[str | None] = None  # the step that fetches `arpa`

    @property
    def label(self) -> str:
        return "lm-arpa" if self.arpa else f"lm-{self.order}gram"

    def run(self, job: Job) -> None:
        from ddrs.decode.lm.arpa import read_arpa
        from ddrs.decode.lm.kneser_ney import estimate_from_corpus
        from ddrs.text.subwords import load_subwords

        corpus = job.input(self.corpus)
        if self.arpa:
            arpa = Path(str(job.locate(self.arpa, self.download).path))
            read_arpa(arpa, load_subwords(corpus).symbols, job.output)
        else:
            assert self.order
            start = job.input(self.start) if self.start else None
            estimate_from_corpus(corpus, self.order, job.output, self.megabytes, start)


class LMUse(WithNeeds):
    """An lm step and its weights. Those not given are tuned on `valid`, at `beam`."""

    step: Needed[str]
    alpha: float | None
    beta: float | None
    valid: Needed[str | None] = None
    beam: int | None = None
    features: bool = False
    length_penalty: float = Decoding().length_penalty  # of an autoregressive model


class TuneDecodingStep(Step):
    """Give a trained model a shortlist, an LM or a blank penalty, and tune what is not given."""

    kind = "equip"
    rules = {"equip": Rule(gpu=True)}

    model: Needed[str]
    shortlist: Needed[str | None] = None
    lm: Needed[LMUse | None] = None
    blank_penalty: float = 0.0
    blank_valid: Needed[str | None] = None  # a text to tune the penalty on, if it is not given

    @property
    def label(self) -> str:
        return f"equip-{label_of(self.model)}"

    def run(self, job: Job) -> None:
        from ddrs.decode import tuning
        from ddrs.model.folder import LMWeights, ModelSettings

        model, device, lm = job.output, job.allocation.device, self.lm
        shortlist = job.input(self.shortlist) if self.shortlist else None
        tuning.assemble(job.input(self.model), shortlist, job.input(lm.step) if lm else None, model)
        penalty = self.blank_penalty
        weights: dict[str, Any] = {}
        if self.blank_valid:
            penalty = tuning.tune_blank_penalty(model, job.input(self.blank_valid), device)
            log.info("%s: blank penalty %g", self.label, penalty)
        if lm and lm.valid and lm.beam:
            valid = job.input(lm.valid)
            decoding = Decoding(beam=lm.beam, length_penalty=lm.length_penalty)
            given = lm.alpha, lm.beta, lm.features
            weights = tuning.tune_lm_weights(model, valid, decoding, *given, device)
            log.info("%s: %s", self.label, " ".join(map(str, weights.values())))
        elif lm:
            weights = {"lm": LMWeights.model_validate({"alpha": lm.alpha, "beta": lm.beta})}
        tuned = {"blank_penalty": penalty, "lm": None, "features": None, **weights}
        ModelSettings.read(model).model_copy(update=tuned).write(model)

"""The steps that translate a test set and score the translations, or count a corpus."""

from typing import TYPE_CHECKING

from ddrs.workflow.steps.base import Job, Needed, Rule, Runs, Step, label_of, write_measures
from ddrs.workflow.steps.systems import SystemSpec

if TYPE_CHECKING:
    from ddrs.metrics.scores import Lines, Scope


def test_set_of(job: Job, text: str) -> list["Lines"]:
    """The sources, and then each reference."""
    from ddrs.corpus.texts import read_references

    return list(zip(*read_references(job.input(text)), strict=True))


def translations_of(job: Job, decoded: str) -> "Lines":
    from ddrs.report.samples import read_output

    return read_output(job.input(decoded))


def system_label(decoded: str) -> str:
    return label_of(decoded).removeprefix("score-")


def scope_of(job: Job, text: str, without_tags: bool | None, protect: list[str]) -> "Scope":
    from ddrs.metrics.scores import Scope

    return Scope.of(test_set_of(job, text)[1], without_tags, protect)


class Scoring(Step):
    """A step that scores translations of a test set, against all its references."""

    text: Needed[str]
    without_tags: bool | None = None  # as `data.score_without_tags`
    protect: list[str] = []

    def scope(self, job: Job) -> "Scope":
        return scope_of(job, self.text, self.without_tags, self.protect)

    def outputs(self, job: Job, decoded: list[str]) -> list["Lines"]:
        return list(map(self.scope(job).scored, (translations_of(job, name) for name in decoded)))

    def references(self, job: Job) -> list["Lines"]:
        return list(map(self.scope(job).scored, test_set_of(job, self.text)[1:]))


class OnText(Scoring):
    language: str  # the target's, which decides BLEU's tokeniser
    lowercase: bool = False


class DecodeStep(OnText):
    """Translate a test set: in torch and float32, so that no score depends on an engine."""

    kind = "score"
    rules = {"score": Rule(gpu=True)}
    version = 2  # version 1 stored the source where a model wrote nothing

    system: Runs[SystemSpec]
    rank: int = 0  # which of the system's translations of each line

    @property
    def label(self) -> str:
        return f"score-{self.system.label}"

    def run(self, job: Job) -> None:
        from ddrs.corpus.overlap import kept_lines
        from ddrs.decode.engines.backend import Backend
        from ddrs.metrics.faults import share
        from ddrs.report.samples import write_output
        from ddrs.spans import find_spans
        from ddrs.teachers.files import StoredOutput
        from ddrs.teachers.system import Conditions

        system, backend = self.system.open(job), Backend("torch", job.allocation.device, "float32")
        if isinstance(system, StoredOutput):
            system.kept = kept_lines(job.input(self.text))
        system.load(Conditions(backend, job.allocation.threads))
        sources = test_set_of(job, self.text)[0]
        measures = write_output(system, sources, job.output, self.rank)
        repairs = system.repairs([line for line in sources if find_spans(line)]) or []
        repaired = [any(map(find_spans, line)) for line in repairs]
        how = "of the {} lines with protected spans, those where the text layer had to mend one"
        write_measures(job.output, measures | share("repaired_spans", repaired, how))


class MetricsStep(OnText):
    """Score the translations of a decode step."""

    kind = "score_output"
    rules = {"score_output": Rule(local=True)}

    score: Needed[str]
    columns: list[str]  # all that it fills, so that it runs again when there is a new one

    @property
    def label(self) -> str:
        return f"score_output-{system_label(self.score)}"

    def run(self, job: Job) -> None:
        from ddrs.metrics.columns import score_output

        (sources, *references), output = (
            test_set_of(job, self.text),
            translations_of(job, self.score),
        )
        how = self.language, self.lowercase, self.scope(job)
        write_measures(job.output, score_output(sources, output, references, *how))


class OverlapStep(Step):
    """Warn of a test set's lines that are sources of some prepare steps, or were left out so."""

    kind = "overlap"
    rules = {"overlap": Rule(cores="share")}

    text: Needed[str]
    corpora: Needed[list[str]]
    test_set: str  # its name in tables

    def run(self, job: Job) -> None:
        from ddrs.corpus.overlap import overlap_warning

        text, corpora = job.input(self.text), list(map(job.input, self.corpora))
        warning = overlap_warning(self.test_set, text, corpora, job.allocation.threads or 1)
        write_measures(job.output, {"warning": warning} if warning else {})


class WordsStep(Step):
    """List the words in the targets of some text steps."""

    kind = "words"
    rules = {"words": Rule()}

    texts: Needed[list[str]]

    def run(self, job: Job) -> None:
        from ddrs.corpus.statistics import list_words

        list_words(list(map(job.input, self.texts)), job.output)


class BrokenWordsStep(Step):
    """Count the broken words in the translations of a decode step."""

    kind = "spell"
    rules = {"spell": Rule(local=True)}

    score: Needed[str]
    text: Needed[str]
    words: Needed[str]

    @property
    def label(self) -> str:
        return f"spell-{system_label(self.score)}"

    def inputs(self, job: Job) -> tuple["Lines", "Lines", list["Lines"], set[str]]:
        """The sources, the translations, the references and the known words."""
        from ddrs.corpus.statistics import WORDS
        from ddrs.corpus.texts import stored_lines

        sources, *references = test_set_of(job, self.text)
        known = set(stored_lines(job.input(self.words) / WORDS))
        return sources, translations_of(job, self.score), references, known

    def run(self, job: Job) -> None:
        from ddrs.metrics.faults import broken_subwords

        write_measures(job.output, broken_subwords(*self.inputs(job)).fields("broken_subwords"))


class InventedWordsStep(BrokenWordsStep):
    """Count the lines with invented words in the translations of a decode step."""

    kind = "invent"

    def run(self, job: Job) -> None:
        from ddrs.metrics.faults import invented_words

        write_measures(job.output, invented_words(*self.inputs(job)))


class DiversityStep(OnText):
    """Reference BLEU and pairwise BLEU of the translations of several decode steps."""

    kind = "diverge"
    rules = {"diverge": Rule(local=True)}

    scores: Needed[list[str]]

    @property
    def label(self) -> str:
        return f"diverge-k{len(self.scores)}"

    def run(self, job: Job) -> None:
        from ddrs.metrics.columns import score_diversity

        outputs, reference = self.outputs(job, self.scores), self.references(job)[0]
        found = score_diversity(outputs, reference, self.language, self.lowercase)
        write_measures(job.output, self.scope(job).signed(found))


class PairedBootstrapStep(OnText):
    """The paired test of some systems against a baseline. Each has a decode step for each seed."""

    kind = "pair"
    rules = {"pair": Rule(local=True)}

    systems: Needed[list[list[str]]]
    baseline: Needed[list[str]]

    @property
    def label(self) -> str:
        return f"pair-{len(self.systems)}"

    def run(self, job: Job) -> None:
        from ddrs.metrics.significance import paired_test

        references = self.references(job)
        baseline, *systems = (self.outputs(job, x) for x in [self.baseline, *self.systems])
        tests = (
            paired_test(x, baseline, references, self.language, self.lowercase) for x in systems
        )
        parts = dict(enumerate(map(self.scope(job).signed, tests)))
        write_measures(job.output, {"parts": parts})


class CountStep(Step):
    """Count the sentences of some prepare steps before and after cleaning, and after the filter."""

    kind = "count"
    rules = {"count": Rule(local=True)}

    prepared: Needed[dict[str, str]]  # parallel, source and target
    filtered: Needed[str | None] = None

    def run(self, job: Job) -> None:
        from ddrs.corpus.statistics import corpus_sizes

        prepared = {part: job.input(name) for part, name in self.prepared.items()}
        filtered = job.input(self.filtered) if self.filtered else None
        write_measures(job.output, {"parts": corpus_sizes(prepared, filtered)})

"""How much text a step will read, also before any step has run."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ddrs.config.base import File
from ddrs.config.models import LM_MEGABYTES
from ddrs.corpus.size import Size
from ddrs.corpus.texts import SOURCE, TARGET, line_rows, stored_lines, text_rows
from ddrs.errors import UserError
from ddrs.formats.fetch import offline_copies
from ddrs.formats.reader import Reader
from ddrs.machine import Allocation
from ddrs.model.arithmetic import WMT_LENGTH, Workload, weights
from ddrs.workflow.results import Plan, StepFolder, step_folder
from ddrs.workflow.steps.base import Job, Step
from ddrs.workflow.steps.corpora import ComposeStep, LinesStep, PrepareStep, TextStep
from ddrs.workflow.steps.models import LMStep, TrainStep
from ddrs.workflow.steps.references import DistilStep, MergeStep

MOST_READ = 500_000  # lines of a text that has not been stored yet
USUAL_VOCABULARY = 32_000  # of subwords that come with a model
USUAL_LENGTH = 20  # of a source, until the corpus is known
ID_BYTES, TEXT_BYTES = 4.5, 5  # for a subword on disk, with its share of the offsets; and as text


class Sizes:
    """Estimates the sizes of corpora and of steps' outputs.

    `steps` gives a step by its name, if it is known.
    """

    def __init__(
        self, results: Path, steps: Callable[[str], Step | None], plan: Plan | None = None
    ) -> None:
        self._results, self._steps = results, steps
        given = plan.settings["data"].get("expected_sentences", {}) if plan else {}
        self._expected = {x: given.get(part) for part, x in plan.prepared.items()} if plan else {}
        self._known: dict[str, Size | None] = {}

    def of(self, name: str) -> Size | None:
        """The size of a corpus or a text. None if it is not downloaded yet, or is long to read."""
        if name not in self._known:
            self._known[name] = self._size(name)
        return self._known[name]

    def total(self, names: Iterable[str]) -> Size | None:
        sizes = [self.of(name) for name in names]
        return sum(filter(None, sizes), Size()) if all(sizes) else None

    def _size(self, name: str) -> Size | None:
        folder = step_folder(self._results, name)
        if (folder.output / "corpus.json").exists():
            return Size.of_corpus(folder.output)
        size, step = self._read_size(name, folder), self._steps(name)
        most = step.clean.max_pairs if isinstance(step, PrepareStep) else None
        if most and (not size or size.sentences > most):
            return Size(most, round(most * (size.tokens / size.sentences if size else WMT_LENGTH)))
        return size

    def _read_size(self, name: str, folder: StepFolder) -> Size | None:
        if sentences := self._expected.get(name):
            return Size(sentences, sentences * WMT_LENGTH)
        match step := self._steps(name):
            case MergeStep():
                return self.of(step.corpus)
            case ComposeStep():
                return self.total(part.corpus for part in step.parts)
            case PrepareStep():
                return self.total(step.texts)
            case TextStep() | LinesStep() if folder.output.exists():
                return Size.of_lines(self._stored(name))
            case TextStep() | LinesStep():
                with suppress(UserError, OSError):  # its own job will report it
                    lines = list(islice(_unstored(step, folder.path), MOST_READ))
                    return Size.of_lines(lines) if 0 < len(lines) < MOST_READ else None
        return None

    def _stored(self, text: str) -> Iterable[str]:
        side = SOURCE if isinstance(self._steps(text), TextStep) else TARGET
        return stored_lines(step_folder(self._results, text).output / side)

    def sources(self, name: str) -> Iterable[str]:
        """The sources of a corpus, or of a text that it will be made of, once either exists."""
        step, output = self._steps(name), step_folder(self._results, name).output
        if output.exists():
            return (
                self._stored(name) if isinstance(step, LinesStep) else stored_lines(output / SOURCE)
            )
        return self.sources(step.needs[0]) if step and step.needs else []

    def workload(self, corpus: str) -> Workload:
        size = self.of(corpus)
        length = max(1, round(size.tokens / size.sentences)) if size else USUAL_LENGTH
        return Workload(self.vocabulary(corpus), self.references(corpus), length)

    def disk(self, name: str) -> float:
        """The approximate bytes that a step leaves. A text of unknown size counts as nothing."""
        match step := self._steps(name):
            case TrainStep():  # checkpoints with Adam's state, the model, and its copy
                copies = 3 * max(2, step.training.average) + 2
                return 4 * copies * weights(step.model, self.vocabulary(step.corpus))
            case PrepareStep():  # both sides, with the texts' downloads and stored copies
                return self._tokens(name) * 2 * (ID_BYTES + 3 * TEXT_BYTES)
            case DistilStep():
                return self._tokens(step.corpus) * step.system.references * ID_BYTES / step.shards
            case MergeStep() | ComposeStep():
                return self._tokens(name) * (1 + self.references(name)) * (ID_BYTES + TEXT_BYTES)
            case LMStep():  # the counts that it is estimated from, the table, and its copy
                order = step.order or 0
                ngrams = self._tokens(step.corpus) * self.references(step.corpus) * order / 3
                table = 1e6 * (step.megabytes or LM_MEGABYTES) + (
                    0 if step.megabytes else 24 * ngrams
                )
                return (4 * order + 9) * ngrams + 2 * table
        return 0

    def _tokens(self, corpus: str) -> float:
        return (self.of(corpus) or Size()).tokens

    def references(self, corpus: str) -> int:
        if not isinstance(step := self._steps(corpus), MergeStep):
            return 1
        count = sum(1 if one == "human" else one.references for one in step.references)
        return min(count, step.most or count)

    def vocabulary(self, corpus: str) -> int:
        step = self._steps(corpus)
        if isinstance(step, MergeStep | ComposeStep):
            return self.vocabulary(step.needs[0])
        if not isinstance(step, PrepareStep):
            return USUAL_VOCABULARY
        subwords = step.subwords
        return self.vocabulary(subwords) if isinstance(subwords, str) else subwords.entries


def _unstored(step: TextStep | LinesStep, folder: Path) -> Iterable[str]:
    def get(url: str, checksum: str | None, local_name: str | None = None) -> Path:
        if not (copies := offline_copies(url, local_name)):
            raise FileNotFoundError(url)
        return copies[0]

    def find(file: File) -> Path:
        if file.url:
            return get(file.url, None, file.local_name)
        return Job(folder, folder, Allocation()).path(str(file.path))

    if isinstance(step, TextStep):
        rows = text_rows(step.text, step.languages, Reader(step.text), find, get)
        return (row[0] for row in rows)
    return (row[-1] for row in line_rows(step.lines, step.language, Reader(step.lines), find)[1])

"""The steps that read and prepare a variant's text."""

from typing import Any, Literal

from ddrs.config.data import HeldOut, SubwordSettings, Text
from ddrs.config.models import Decoding
from ddrs.config.variant import Variant
from ddrs.files import read_json
from ddrs.metrics.needs import lacking_tokeniser
from ddrs.workflow.planning.inputs import Inputs, Key
from ddrs.workflow.steps.corpora import JoinStep, LinesStep, PrepareStep, TextStep, UnseenStep
from ddrs.workflow.steps.references import TeacherTextStep
from ddrs.workflow.steps.systems import SystemSpec

Part = Literal["train", "valid", "test"]
Side = Literal["source", "target"]
HELD_OUT = "held-out"  # the name of a test set that is carved out
# A teacher translates so many sources for each subword that is to be learned from its output.
SAMPLE_PER_SUBWORD = 2
PAPERS_PRESETS = "base", "big", "demo"


class Texts:
    """Plans the steps that read and prepare a variant's texts.

    `teacher` writes the targets of text that is a source alone.
    """

    def __init__(self, inputs: Inputs, variant: Variant, teacher: SystemSpec | None) -> None:
        data, init_from = variant.data, variant.init_from
        self._inputs, self._data, self._add, self._teacher = inputs, data, inputs.add, teacher
        self._drawn: dict[Part, int] = {}  # of the grammar's sentences
        self.by_teacher: set[str] = set()  # the texts that have any of its translations
        if problem := lacking_tokeniser(data.target_language):
            raise inputs.error(problem, "data", "target_language")

        self.train = self._read(data.train, "train")
        self._sources = [
            self._source(text, "train", number)
            for number, text in enumerate(data.train)
            if text.is_source_only
        ]
        self._carved: list[Literal["valid", "test"]] = []
        self.valid = self._join(data.valid, "valid") if data.valid else self._carve("valid")
        self.tests = {name: self._join(x, "test", name) for name, x in (data.test or {}).items()}
        if data.valid is None and data.test is None:
            self.tests[HELD_OUT] = self._carve("test")

        self._clean, self._has_placeholders = data.clean, data.subwords.placeholders
        for folder in init_from:  # whose positions end there
            path = inputs.experiment.document.path_to(folder)
            markup = read_json(path / "subwords.json").get("markup", {})
            self._has_placeholders = markup.get("placeholders", False)
            stored = read_json(path / "model.json")
            most = min(self._clean.max_length, stored["blueprint"]["max_length"])
            self._clean = self._clean.model_copy(update={"max_length": most})
        self.starts = [
            (inputs.architecture(x, "init_from"), inputs.model(x, data.languages, "init_from"))
            for x in init_from
        ]
        self.prepared = self._corpora()
        replay = variant.replay
        self.replayed = inputs.corpus(replay.corpus, "replay", "corpus") if replay else None
        # The corpora whose sources a student learns to translate.
        learned = self.prepared.get("parallel"), self.prepared.get("source"), self.replayed
        self.trained_on = list(filter(None, learned))
        # Under the papers' presets, the validation set is part of the names of the `equip` steps.
        if inputs.experiment.outline.preset not in PAPERS_PRESETS:
            self.valid = self._unseen("valid", self.valid, data.valid or [])
        given = data.test or {}
        self.tests = {x: self._unseen(x, text, given.get(x, [])) for x, text in self.tests.items()}

    def _unseen(self, name: str, text: str, given: list[Text]) -> str:
        """The set without training sources, unless its scores may be compared with others'.

        A variant that has the top level's text is scored on the top level's lines.
        """
        overlap = self._clean.overlap
        is_checked = name in overlap if isinstance(overlap, list) else overlap
        is_official = any(x.sacrebleu or x.mtdata for x in given)
        # Otherwise cleaning has kept the set's sources out of all that the student learns.
        may_overlap = self._has_placeholders or self.replayed or (name == HELD_OUT and not given)

        def cleaned() -> str:
            if is_official or not is_checked or not may_overlap:
                return text
            return self._add(UnseenStep(text=text, corpora=self.trained_on))

        unseen = self._inputs.once(("unseen", text, *self.train, *self._sources), cleaned)
        if text in self.by_teacher:
            self.by_teacher.add(unseen)
        return unseen

    def _read(self, texts: list[Text], part: Part, *name: Key) -> list[str]:
        """The parallel texts. A teacher translates a validation or test set that has no target."""
        found, languages = [], self._data.languages
        start = 0
        for number, text in enumerate(texts):
            if text.is_source_only:
                if part != "train":
                    found.append(self._translated([self._source(text, part, *name, number)], part))
                continue
            pinned = self._inputs.text(text, "data", part, *name, number)
            step = TextStep(text=pinned, languages=languages)
            if text.synthetic:
                step = step.model_copy(update={"part": part, "start": start})
                start += text.synthetic
            found.append(self._add(step))
        self._drawn[part] = start
        return found

    def _source(self, text: Text, *keys: Key) -> str:
        pinned = self._inputs.text(text.source_lines(), "data", *keys, "source")
        return self._add(LinesStep(lines=pinned, language=self._data.source_language))

    def _translated(self, sources: list[str], part: Part, **settings: Any) -> str:
        if not self._teacher:
            problem = (
                "text without a `target` needs a teacher to translate it: give the `target`, "
                "or write `references: [{pretrained: NAME}]`, or give a `command` or `model` there"
            )
            raise self._inputs.error(problem, "data", part)
        step = TeacherTextStep.model_validate(
            {"texts": sources, "system": self._teacher} | settings
        )
        self.by_teacher.add(name := self._add(step))
        return name

    def _join(self, texts: list[Text], part: Part, *name: Key) -> str:
        read = self._read(texts, part, *name)
        joined = read[0] if len(read) == 1 else self._add(JoinStep(texts=read))
        if self.by_teacher.intersection(read):
            self.by_teacher.add(joined)
        return joined

    def _carve(self, part: Literal["valid", "test"]) -> str:
        self._carved.append(part)
        held_out = HeldOut(share=self._data.held_out, parts=[part])
        if not self.train:
            return self._translated(self._sources, "train", held_out=held_out)
        clean = [x for x, one in zip(self.train, self._data.parallel, strict=True) if not one.noisy]
        return self._add(JoinStep(texts=clean, held_out=held_out))

    def _corpora(self) -> dict[str, str]:
        """The prepare steps. The first one has the subwords for the others."""
        prepared, parallel = {}, self.train
        noisy = [i for i, text in enumerate(self._data.parallel) if text.noisy]
        if self._sources and (self._teacher or not parallel):
            greedy = self._teacher and self._teacher.best(Decoding())
            most = SAMPLE_PER_SUBWORD * max(1000, self._data.subwords.entries)
            sample = self._translated(self._sources, "train", system=greedy, most=most)
            self.train = [*parallel, sample]
            prepared["sample"] = self._with_subwords(self.train, noisy)
            if parallel:
                prepared["parallel"] = self._prepare(parallel, prepared["sample"], noisy=noisy)
        else:
            prepared["parallel"] = self._with_subwords(parallel, noisy)
        first = next(iter(prepared.values()))
        if sources := self._sources + self._monolingual("source"):
            prepared["source"] = self._prepare(sources, first, monolingual="source")
        if targets := self._monolingual("target"):
            if not parallel:
                problem = "back-translation needs parallel text in data.train"
                raise self._inputs.error(problem, "data", "monolingual", "target")
            prepared["target"] = self._prepare(targets, first, monolingual="target")
        return prepared

    def _with_subwords(self, texts: list[str], noisy: list[int]) -> str:
        data, codes = self._data, self._data.subwords.codes
        if self.starts:
            return self._prepare(texts, self.starts[0][1], noisy=noisy)
        codes = codes and self._inputs.file(codes, "data", "subwords", "codes")
        return self._prepare(
            texts,
            data.subwords.model_copy(update={"codes": codes}),
            noisy=noisy,
            download=self._inputs.download(codes),
            **data.treatment,
        )

    def _monolingual(self, side: Side) -> list[str]:
        found, language = [], self._data.languages[side == "target"]
        for number, lines in enumerate(getattr(self._data.monolingual, side)):
            pinned = self._inputs.text(lines, "data", "monolingual", side, number)
            start = self._drawn["train"] if lines.synthetic else 0
            self._drawn["train"] += lines.synthetic or 0
            step = LinesStep(lines=pinned, language=language, start=start)
            found.append(self._add(step))
        return found

    def _prepare(
        self, texts: list[str], subwords: SubwordSettings | str, **settings: object
    ) -> str:
        sets, overlap = {"valid": self.valid} | self.tests, self._clean.overlap
        names = overlap if isinstance(overlap, list) else list(sets) * overlap
        for name in set(names) - set(sets):
            problem = f"no set is called `{name}`; choose from {', '.join(sets)}"
            raise self._inputs.error(problem, "data", "clean", "overlap")
        held_out = HeldOut(share=self._data.held_out, parts=self._carved)
        step = {
            "texts": texts,
            "languages": self._data.languages,
            "subwords": subwords,
            "clean": self._clean.model_copy(update={"overlap": False}),
            "avoid": sorted({sets[name] for name in names}),
            "held_out": held_out if self._carved else None,
        }
        return self._add(PrepareStep.model_validate(step | settings))

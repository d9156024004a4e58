"""What teachers learn from and what they translate, by the data steps of Helcl et al. (2022)."""

from ddrs.config.variant import BackTranslation, Filter, Variant
from ddrs.workflow.planning.inputs import Add
from ddrs.workflow.planning.stages import Stages, system_of
from ddrs.workflow.steps.corpora import ComposeStep, CrossEntropyStep, PartSpec
from ddrs.workflow.steps.references import MergeStep


class Corpora:
    def __init__(self, config: Variant, prepared: dict[str, str], stages: Stages, add: Add) -> None:
        self._stages, self._add = stages, add
        self.parallel = self.for_teachers = prepared.get("parallel")
        if not self.parallel:
            self.for_students = prepared["source"]
            return
        if any(text.noisy for text in config.data.train):
            self.parallel = self._filtered(config.filter, self.parallel)

        self.for_teachers = self.for_students = self.parallel
        authentic = PartSpec(corpus=self.parallel)
        if "target" in prepared and config.back_translation.ensemble:
            settings = config.back_translation
            synthetic = self._back_translated(settings, self.parallel, prepared["target"])
            self.for_teachers = self._compose(authentic, synthetic)
        if "source" in prepared:
            self.for_students = self._compose(authentic, PartSpec(corpus=prepared["source"]))

    def _compose(self, *parts: PartSpec) -> str:
        return self._add(ComposeStep(parts=list(parts)))

    def _filtered(self, settings: Filter, corpus: str) -> str:
        if settings.keep == 1:
            return corpus
        if settings.keep == 0:
            return self._compose(PartSpec(corpus=corpus, keep=0))

        def rates(backward: bool) -> list[str]:
            clean = self._compose(PartSpec(corpus=corpus, keep=0, turned=backward))
            model = self._stages.teacher(settings, clean, settings.training.seed, backward)
            whole = CrossEntropyStep(
                corpus=corpus,
                model=model,
                backward=backward,
                shard=0,
                shards=settings.shards,
            )
            return [self._add(whole.model_copy(update={"shard": i})) for i in range(whole.shards)]

        best = PartSpec(
            corpus=corpus, keep=settings.keep, forward=rates(False), backward=rates(True)
        )
        return self._compose(best)

    def _back_translated(self, settings: BackTranslation, parallel: str, targets: str) -> PartSpec:
        turned = self._compose(PartSpec(corpus=parallel, turned=True))
        first = settings.training.seed
        seeds = range(first, first + settings.ensemble)
        models = [self._stages.teacher(settings, turned, seed, backward=True) for seed in seeds]
        system = system_of(settings, *models)
        shards = self._stages.shards(targets, system, settings.shards, settings.backend)
        merged = MergeStep(corpus=targets, references=[system], shards=[shards])
        return PartSpec(corpus=self._add(merged), turned=True, tag=settings.tag)

"""The steps that every trained model and every model-made corpus is planned with."""

from typing import Any

from ddrs.config.models import Decoding, Role, Student, Teacher, Toolkit
from ddrs.config.objectives import ObjectiveSettings, default_objective
from ddrs.workflow.planning.inputs import Inputs
from ddrs.workflow.planning.texts import Texts
from ddrs.workflow.steps.corpora import JoinStep
from ddrs.workflow.steps.models import PLUGIN_FIELDS, TrainStep
from ddrs.workflow.steps.references import DistilStep
from ddrs.workflow.steps.systems import ModelSpec, SystemSpec, is_one_model


class Stages:
    def __init__(self, inputs: Inputs, texts: Texts) -> None:
        self._inputs, self._texts = inputs, texts

    def train(self, name: str, role: Role, corpus: str, backward: bool = False, **rest: Any) -> str:
        """A model from scratch, or from the first folder of `init_from` that has its shape."""
        texts, model, key = self._texts, role.model, "teacher" if name == "teacher" else "student"
        start = next((x for shape, x in texts.starts if shape == model and not backward), None)
        valid = self._inputs.add(JoinStep(texts=[texts.valid], backward=True)) if backward else None
        step: dict[str, Any] = {
            "role": name,
            "corpus": corpus,
            "start": start,
            "model": model,
            "training": role.training,
            "valid": valid or texts.valid,
            "after": list(texts.tests.values()),
        } | rest
        # The folder of `init_from` has its model's code.
        for section, place in [("training", name), *[("model", key)] * (not start)]:
            for setting, match in step[section].plugins.items():
                plugin = self._inputs.plugin(match[0], place, section, setting)
                step[PLUGIN_FIELDS.get(setting, setting)] = plugin
                moved = {setting: f"{setting}.py:{match['call']}"}
                step[section] = step[section].model_copy(update=moved)
        return self._inputs.add(TrainStep.model_validate(step))

    def teacher(self, teacher: Teacher, corpus: str, seed: int, backward: bool = False) -> str:
        training = teacher.training.model_copy(update={"seed": seed})
        return self._inputs.once(
            ("teacher", teacher, corpus, seed, backward, self._texts),
            lambda: self.train(
                "teacher",
                teacher,
                corpus,
                backward,
                training=training,
                objective=self.objective(teacher, references=1),
                backend=teacher.backend,
            ),
        )

    def objective(self, role: Role, references: int | None) -> ObjectiveSettings:
        """The role's loss, without the settings that do not affect it."""
        combined: dict[str, Any] = {}
        is_ctc = role.model.traits.has_frames
        if isinstance(role, Student):
            plugin = self._inputs.plugin(role.loss, "student", "loss")
            if role.glancing and (plugin or not is_ctc):
                problem = "only a CTC student with a built-in loss can glance: set this to false"
                self._inputs.refuse_if_own(problem, "student", "glancing")
            if plugin and is_ctc:
                return plugin
            if plugin:
                problem = "a loss of your own trains only a CTC student: give a built-in one"
                self._inputs.refuse_if_own(problem, "student", "loss")
            if references != 1:
                loss = Student.model_fields["loss"].default if plugin else role.loss
                first_stage = role.first_stage if loss == "annealed" else None
                combined = {"loss": loss, "first_stage": first_stage}
        glancing = isinstance(role, Student) and role.glancing
        return default_objective(role.model, role.label_smoothing, glancing, **combined)

    def shards(
        self, corpus: str, system: SystemSpec, count: int, backend: Toolkit = "ddrs"
    ) -> list[str]:
        if not is_one_model(system):
            backend = "ddrs"
        whole = DistilStep(corpus=corpus, system=system, shard=0, shards=count, backend=backend)
        return self._inputs.once(
            whole.name,
            lambda: [self._inputs.add(whole.model_copy(update={"shard": i})) for i in range(count)],
        )


def system_of(role: Role, model: str, *ensemble: str) -> ModelSpec:
    decoding = role.decoding
    if role.model.traits.network and not role.model.traits.autoregressive:
        decoding = Decoding(beam=decoding.beam)
    return ModelSpec(model=model, decoding=decoding, ensemble=list(ensemble))

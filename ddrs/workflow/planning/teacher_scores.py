"""Scores of teachers that a run takes early, whichever tables it was asked for.

Later steps wait for these but do not read them, so they are in no fingerprint. Each function
yields pairs of a step and the score that it waits for.
"""

from collections.abc import Iterator
from dataclasses import replace

from ddrs.config.columns import measured_by
from ddrs.workflow.planning.inputs import Add
from ddrs.workflow.planning.rows import Measurer
from ddrs.workflow.planning.variant import PlannedVariant
from ddrs.workflow.results import PlannedRow, PlannedTable
from ddrs.workflow.steps.base import Step
from ddrs.workflow.steps.comparison import ComparisonStep
from ddrs.workflow.steps.references import DistilStep

Waits = Iterator[tuple[str, str]]


def outside_scores(variants: dict[str, PlannedVariant], add: Add) -> Waits:
    """A merge waits for its outside teachers' validation scores, which its students are held to."""
    students = {x.distillation[-1]: x for x in variants.values() if x.distillation}
    for merge, student in students.items():
        for teacher in student.teachers:
            if teacher.is_outside and student.valid not in student.by_teacher:
                alone = replace(student, system=teacher.best(student.config.teacher.decoding))
                yield merge, _scores(alone, "valid", student.valid, add)


def comparisons(
    variants: dict[str, PlannedVariant],
    tables: dict[str, PlannedTable],
    steps: dict[str, Step],
    add: Add,
) -> Waits:
    """A teacher's shards wait for its comparison with any BLEU that a table has from a paper."""
    figures = {
        row.system: (row, column)
        for table in tables.values()
        for row in table.rows
        for column in sorted(measured_by("metrics"))
        if column.endswith("bleu") and f"published_{column}" in row.facts and row.score
    }
    shards = {name: step for name, step in steps.items() if isinstance(step, DistilStep)}
    for name, teacher in variants.items():
        # A paper gives one figure for teachers that differ only in their seeds.
        figure = figures.get("teacher-1" if name.removeprefix("teacher-").isdigit() else name)
        if figure and teacher.config.role == "teacher" and teacher.training:
            comparison = add(_comparison(name, teacher, *figure, add))
            yield from ((x, comparison) for x in shards if shards[x].system == teacher.system)


def _comparison(
    name: str, teacher: PlannedVariant, row: PlannedRow, column: str, add: Add
) -> ComparisonStep:
    return ComparisonStep(
        scores=_scores(teacher, row.test_set, str(row.text), add),
        teacher=name,
        test_set=row.test_set,
        column=column,
        published=row.facts[f"published_{column}"],
        origin=row.facts[f"published_{column}_signature"],
    )


def _scores(teacher: PlannedVariant, test_set: str, text: str, add: Add) -> str:
    """The step that scores the teacher on a text. A table that shows this score shares it."""
    measurer = Measurer(add, comet=None, bertscore="")
    return measurer.cells({"bleu"}, [teacher], test_set, text).sources[-1].step

"""The kinds of step. Each is one class, with its fields, its rule and its `run`.

A step's name is a readable label, whose first word is its rule, and a hash of all that can change
its result. It refers to earlier steps by their names, so their hashes are part of its own.
"""

from ddrs.workflow.steps import (
    comparison,
    corpora,
    learned_metrics,
    measures,
    models,
    references,
    speed,
)
from ddrs.workflow.steps.base import Step

STEP_KINDS = {
    step.kind: step
    for module in (corpora, references, models, measures, learned_metrics, comparison, speed)
    for step in vars(module).values()
    if isinstance(step, type) and issubclass(step, Step) and hasattr(step, "kind")
}
RULES = {name: rule for step in STEP_KINDS.values() for name, rule in step.rules.items()}

"""What a dry run prints: each table row, with what it adds, what it shares, and its cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from tabulate import tabulate

from ddrs.files import size_text
from ddrs.progress import duration
from ddrs.workflow.estimates import STATED_RATE, Cost, Estimator, stage_of, wall_seconds
from ddrs.workflow.results import Plan


def rows_of(plan: Plan, tables: Iterable[str], models: Iterable[str] = ()) -> dict[str, set[str]]:
    """The steps of each variant in these tables, and of these models, in the tables' order."""
    rows: dict[str, set[str]] = defaultdict(set)
    for table in (plan.tables[name] for name in plan.tables if name in tables):
        for row in table.rows:  # a step with parts, such as a paired test, needs other rows too
            sources = (x for seed in [row.sources, *row.repeats] for x in seed if not x.part)
            rows[row.system] |= plan.with_inputs(source.step for source in sources)
        models = [*models, *table.models]
    for variant in models:
        rows[variant] |= plan.with_inputs([plan.models[variant].model])
    return rows


def describe_costs(
    plan: Plan,
    rows: dict[str, set[str]],
    jobs: list[str],
    estimator: Estimator,
    at_once: int | None,
) -> str:
    """The dry run's table of rows, with its notes.

    `jobs` are the steps still to run. One that several rows need is counted in the first.
    """
    if not (costs := estimator.costs(jobs)):
        return ""
    stages = {x: stage for x in plan.steps if (stage := stage_of(estimator.steps(x)))}
    on_gpu = estimator.stated or estimator.rates.device == "cuda"

    def figures(names: Iterable[str]) -> list[str]:
        seconds = [costs[name].seconds for name in names if name in costs]
        hours = "unknown" if None in seconds else f"{sum(filter(None, seconds)) / 3600:,.2f}"
        size = sum(map(estimator.sizes.disk, names))
        return [hours, size_text(size) if size else ""]

    owners: dict[str, str] = {}
    body = []
    for variant, steps in (rows | {"(other jobs)": set(jobs)}).items():
        new = [name for name in jobs if name in steps and name not in owners]
        if variant not in rows and not costs.keys() & new:
            break
        shared = {x for x in steps if x in stages and x not in new and variant in rows}
        nearest = shared - plan.with_inputs(need for x in shared for need in plan.steps[x])
        lenders = defaultdict(list)
        for name in (x for x in stages if x in nearest):
            lenders[stages[name]].append(owners.get(name, "an earlier run"))
        owners |= dict.fromkeys(new, variant)
        own = [costs[name] for name in new if name in costs]
        longest = max(own, key=lambda cost: cost.updates or 0, default=Cost(None, None))
        body.append(
            [
                variant,
                _listed(stages[name] for name in new if name in stages) or "scoring",
                "; ".join(f"{x} of {', '.join(dict.fromkeys(who))}" for x, who in lenders.items()),
                f"{longest.updates:,}" if longest.updates else "",
                f"{longest.passes:.1f}" if longest.updates and longest.passes else "",
                *figures(new),
            ]
        )
    body.append(["total", "", "", "", "", *figures(jobs)])
    head = ["row", "adds", "shares", "updates", "passes", f"{'GPU ' * on_gpu}hours", "disk"]
    sides, widths = ["left"] * 3 + ["right"] * 4, [None, 34, 34, *[None] * 4]
    table = tabulate(
        body, head, "plain", disable_numparse=True, colalign=sides, maxcolwidths=widths
    )
    return "\n".join([table, "", *_notes(plan, costs, estimator, at_once, on_gpu)])


def _listed(stages: Iterable[str]) -> str:
    """Trainings are counted. The shards of a distillation are not."""
    counts = Counter(stages).items()
    return ", ".join(f"{n} {x}s" if n > 1 and x != "distillation" else x for x, n in counts)


def _notes(
    plan: Plan, costs: dict[str, Cost], estimator: Estimator, at_once: int | None, on_gpu: bool
) -> Iterable[str]:
    rates, unknown = estimator.rates, sum(cost.seconds is None for cost in costs.values())
    if unknown < len(costs):
        cores = f"{rates.threads} core{'s' * (rates.threads > 1)}"
        yield (
            f"Estimated time: {'over' if unknown else 'about'} "
            f"{duration(wall_seconds(costs, plan.steps, at_once))}, with {at_once or 'all'} "
            f"job{'s' * (at_once != 1)} at a time, each on {'one GPU' if on_gpu else cores}. "
            f"{'A training with several GPUs takes less. ' * on_gpu}Scoring and timing come on top."
        )
    if rates.seconds_per_token:
        yield f"The rates were measured on {rates.machine}."
    if estimator.assumed:
        yield (
            f"{'Some' if rates.seconds_per_token else 'These'} hours are not measured: they are "
            f"the models' arithmetic at {STATED_RATE / 1e12:.0f} TFLOP/s, a fifth of an A100's "
            "peak. The job `check` measures your GPU, and a later dry run uses its rates."
        )
    if unknown and estimator.too_short:
        yield "This run trains too briefly for its rates to be measured."
    if estimator.out_of_time:
        yield "Some stages are not measured yet. Another dry run measures more of them."
    if any(x.passes is None or (x.seconds is None and not x.updates) for x in costs.values()):
        yield (
            "`snakemake look` prepares the text and times any pretrained teacher, which "
            "translates a sample for that."
        )

"""How a table compares with its paper: the differences, the order of the rows, and the gains."""

from collections.abc import Callable, Iterator
from itertools import permutations

from ddrs.config.columns import COLUMNS, DIFFERENCE, PER_SEED, PUBLISHED, measured_by
from ddrs.report.tables import Cells

SCORES = PER_SEED | measured_by("diversity")  # where a difference means something
BLEUS = "compound_split_bleu", "no_diacritics_bleu", "bleu"  # on a row's own test set
NOISE = (
    "The noise is the 95% interval of two rows' difference in sacreBLEU, by paired bootstrap. "
    "It leaves out the variation between training runs."
)


def add_differences(rows: list[Cells]) -> None:
    for cells in rows:
        for column in (x for x in SCORES if {x, PUBLISHED + x} <= cells.keys()):
            cells[column + DIFFERENCE] = cells[column] - cells[PUBLISHED + column]
            cells[f"{column}{DIFFERENCE}_signature"] = "ours less the published figure"


def compared_column(cells: Cells) -> str | None:
    return next((column for column in BLEUS if column + DIFFERENCE in cells), None)


def verdicts(rows: list[Cells], noise: Callable[[int, int], float]) -> Iterator[str]:
    """Say whether the paper's order of rows and its gains hold.

    `rows` share a test set. `noise` gives the noise of the difference of two, by their index.
    """
    column = str(compared_column(rows[0]))
    labels, ours, theirs = ([x[key] for x in rows] for key in ("label", column, PUBLISHED + column))
    pairs = [(a, b) for a, b in permutations(range(len(rows)), 2) if theirs[a] > theirs[b]]
    if not pairs:
        return
    on = f"in {COLUMNS[column].heading} on {rows[0]['test_set']}"
    kept = sum(ours[a] - ours[b] > noise(a, b) for a, b in pairs)
    turned = [
        f"{labels[a]} is below {labels[b]}" for a, b in pairs if ours[b] - ours[a] > noise(a, b)
    ]
    order = "holds" if kept == len(pairs) else "is neither confirmed nor contradicted"
    yield (
        f"The paper's order of rows {'does not hold' if turned else order}, "
        f"{on}: of {len(pairs)} pairs, {kept} keep it, {len(pairs) - kept - len(turned)} are too "
        f"close to tell, and {len(turned)} reverse it" + "".join(f"; {x}" for x in turned) + "."
    )
    named = next((cells["baseline"] for cells in rows if "baseline" in cells), None)
    base = labels.index(named) if named in labels else 0
    for i in (i for i in range(len(rows)) if i != base):
        gain, published, spread = ours[i] - ours[base], theirs[i] - theirs[base], noise(i, base)
        verdict = "higher than" if gain > published else "lower than"
        if abs(gain - published) <= spread:
            verdict = "within the noise of"
        yield (
            f"Gain of {labels[i]} over {labels[base]}, {on}: {gain:+.2f} ± {spread:.2f}, "
            f"which is {verdict} the paper's {published:+.2f}."
        )
    yield NOISE

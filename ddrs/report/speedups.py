"""Speed-ups, each with the baseline that it is over."""

from typing import Any

from ddrs.experiment.scenarios import Scenario

Row = dict[str, Any]


def add_speedups(rows: list[Row]) -> None:
    """Compare each timed row with others of its test set and hardware.

    `speedup` is the paper's kind: over the first row that was timed at batch size 1. `strongest`
    is the fastest autoregressive row of the same scenario, which Helcl et al. ask for.
    """
    timed = [row for row in rows if "seconds" in row]
    for row in timed:
        peers = [other for other in timed if _setting(other) == _setting(row)]
        first = next((peer for peer in peers if peer["batch_size"] == 1), None)
        if first and _compares(row, [first], "speedup"):
            row["speedup"] = first["seconds"] / row["seconds"]
            beam = f"beam {first['beam']} and " if "beam" in first else ""
            row["speedup_signature"] = (
                f"over {first['system']} in {first['engine']}, at {beam}batch size 1, "
                "on the same hardware"
            )
        rivals = [p for p in peers if p.get("autoregressive") and p["scenario"] == row["scenario"]]
        if rivals and _compares(row, rivals, "strongest", "speedup_over_strongest"):
            best = min(rivals, key=lambda rival: rival["seconds"])
            row["strongest"] = f"{best['system']}, {best['engine']}"
            row["strongest_signature"] = "the fastest autoregressive system in the same scenario"
            row["speedup_over_strongest"] = best["seconds"] / row["seconds"]


def _compares(row: Row, others: list[Row], *columns: str) -> bool:
    """Whether all were timed on the row's hardware. If not, the columns are told why."""
    if other := next((one for one in others if one["hardware"] != row["hardware"]), None):
        reason = f"it was timed on {row['hardware']}, but {other['system']} on {other['hardware']}"
        row["not_measured"] = row.get("not_measured", {}) | dict.fromkeys(columns, reason)
    return not other


def _setting(row: Row) -> tuple[str, str]:
    return row["test_set"], Scenario.named(row["scenario"]).hardware

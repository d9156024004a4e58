"""The record of a training run: history.jsonl, TensorBoard's events, and lines in the log."""

import json
import logging
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import StrictFloat, StrictInt, TypeAdapter, ValidationError

from ddrs.files import write_text

if TYPE_CHECKING:
    from ddrs.train.trainer import Tally

log = logging.getLogger(__name__)

HISTORY, FORMAT = "history.jsonl", 1
ROW = TypeAdapter(dict[str, StrictInt | StrictFloat])
MOST_SKIPPED = 0.05  # share of sentences, above which the log warns


def read_history(folder: Path) -> list[dict[str, Any]]:
    """The whole rows. A kill or a full disk may have cut the last one short."""
    path, rows = folder / HISTORY, []
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            row = ROW.validate_json(line)
        except ValidationError:
            row = {}
        if row.keys() >= {"update", "seconds", "loss"} and row["update"] > 0:
            rows.append(row)
        else:
            _warn_once(path, number)
    return rows


@cache
def _warn_once(path: Path, line: int) -> None:
    log.warning("warning: %s, line %d is damaged, and is left out", path, line)


class History:
    def __init__(self, folder: Path, label: str, resumed_at: int) -> None:
        """Whatever a killed run recorded after `resumed_at` is dropped."""
        self._path, self._label = folder / HISTORY, label
        kept = (row for row in read_history(folder) if row["update"] <= resumed_at)
        write_text(self._path, "".join(f"{json.dumps(row)}\n" for row in kept))
        self._board = None
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=resumed_at + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._board:
            self._board.close()

    def record(
        self, update: int, tally: "Tally", seconds: float, rate: float, valid_bleu: float | None
    ) -> None:
        """Record the updates since the last call, which `tally` sums and which took `seconds`."""
        row = {
            **({} if valid_bleu is None else {"valid_bleu": valid_bleu}),
            "loss": tally.loss / tally.reference_tokens,
            **{name: total / tally.sentences for name, total in tally.means.items()},
            **tally.counts,
            "sentences": tally.sentences,
            "learning_rate": rate,
            "tokens_per_second": round(tally.source_tokens / seconds),
        }
        with self._path.open("a") as file:
            print(
                json.dumps({"format": FORMAT, "update": update, "seconds": seconds, **row}),
                file=file,
            )
        if self._board:
            for name, value in row.items():
                self._board.add_scalar(name, value, update)
            self._board.flush()
        if valid_bleu is not None:
            shown = (f"{k} {v}" if isinstance(v, int) else f"{k} {v:.3g}" for k, v in row.items())
            log.info("%s, update %d: %s", self._label, update, ", ".join(shown))
            if tally.counts["skipped_sentences"] > MOST_SKIPPED * tally.sentences:
                log.warning(
                    "%s: warning: %.0f%% of sentences have no reference that fits their frames, "
                    "and teach nothing: raise `frames_per_token`",
                    self._label,
                    100 * tally.counts["skipped_sentences"] / tally.sentences,
                )

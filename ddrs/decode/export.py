"""A model folder for a service: converted for its fast engine, and without the torch weights."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from ddrs.checksums import CARD, was_added
from ddrs.config.models import LM_MEGABYTES
from ddrs.decode.engines.backend import AUTO, Backend
from ddrs.decode.engines.choice import allowed_backends
from ddrs.decode.engines.int8_weights import write_int8_weights
from ddrs.decode.lm import table
from ddrs.decode.strategy import Strategy
from ddrs.errors import UserError, install_hint
from ddrs.files import new_folder, visible_files, write_text
from ddrs.model.folder import WEIGHTS, Exported, ModelSettings
from ddrs.text.subwords import load_subwords

log = logging.getLogger(__name__)


def export_model(
    folder: Path,
    output: Path,
    precision: str,
    engine: str = AUTO,
    card: Callable[[Path], str] | None = None,
    unpruned_lm: bool = False,
) -> Backend:
    """Write a copy of a model that is converted for one engine.

    `card` describes the converted folder, before it is moved into place.
    Training sentences can be read back from an unpruned LM, so only `unpruned_lm` exports one.
    """
    settings = ModelSettings.read(folder)
    if settings.exported:
        raise UserError(f"{folder} is already exported: copy it, or export the original")
    load_subwords(folder), Strategy.load(folder, settings)  # so that damage shows now
    allowed = allowed_backends(folder, settings, Backend(engine, AUTO, precision))
    if not (converting := [one for one in allowed if one.engine != "torch"]):
        raise UserError(f"only torch runs {folder} as asked: serve a copy of its folder as it is")
    backend = min(converting, key=lambda one: one.device != "cpu")  # the fastest on a CPU, if any
    engine = backend.engine
    lm = table.NgramTable.load(folder, pruned=not unpruned_lm) if settings.lm else None
    if lm and not (lm.shareable or unpruned_lm):
        raise UserError(
            f"the LM in {folder} is unpruned, so training sentences can be read back from it: "
            f"set `student.lm.megabytes: {LM_MEGABYTES:g}` in its variant and run again, which "
            "retrains nothing, or add --unpruned-lm"
        )
    if (folder / table.PRUNED).exists() and not unpruned_lm:
        log.warning("the export has a pruned LM, and may translate a little differently")

    with new_folder(output) as scratch:
        for file in visible_files(folder):
            if was_added(file) and file.suffix not in ("", ".md"):  # a translation memory, perhaps
                log.warning("%s is no part of the model, and is left out of the export", file)
            elif file.name not in (WEIGHTS, *table.FILES):
                shutil.copyfile(file, scratch / file.name)
        if lm:
            lm.save(scratch)
        try:
            _convert(folder, settings, backend, scratch)
        except ModuleNotFoundError as error:
            raise UserError(f"exporting needs {error.name}: {install_hint(engine)}") from None
        exported = Exported(engine=engine, precision=backend.precision)
        settings.model_copy(update={"exported": exported}).write(scratch)
        if card:
            write_text(scratch / CARD, card(scratch))
    return backend


def _convert(folder: Path, settings: ModelSettings, backend: Backend, output: Path) -> None:
    if backend.engine == "native":
        write_int8_weights(folder, settings, output)
    elif backend.engine == "onnx":
        from ddrs.decode.engines.onnx_engine import FILE
        from ddrs.decode.engines.onnx_graph import onnx_model

        (output / FILE).write_bytes(onnx_model(folder, settings, backend.precision))
    else:
        from ddrs.decode.engines.ct2_spec import write_ct2_model

        write_ct2_model(folder, settings, backend.precision, output)

"""The `ddrs` command. Each subcommand imports what it needs, so none waits for torch in vain."""

import logging
import sys
from collections.abc import Callable

import typer

from ddrs.cli import jobs, models, runs, text
from ddrs.errors import INTERRUPTED, Interrupted, UserError
from ddrs.progress import log_to

app = typer.Typer(
    help="Use DDRS models. To train them, run the Snakemake workflow.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add("Text", text.translate, text.score, text.segment)
_add("Models", models.export, models.speed, models.import_fairseq)
_add("Results", runs.status, runs.clean)
_add("Jobs of the workflow", jobs.check, jobs.run_step, jobs.wait_for_step)
_add("Jobs of the workflow", jobs.copy_model, jobs.write_table, jobs.draw_figures)


def main() -> None:
    log_to(None)
    try:
        app(prog_name="ddrs")
    except (UserError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        logging.getLogger(__name__).error("ddrs: error: %s", message)
        sys.exit(1)
    except Interrupted as stop:
        logging.getLogger(__name__).error("ddrs: %s: run it again to go on", stop)
        sys.exit(INTERRUPTED)

"""The `ddrs` command. Each subcommand imports what it needs, so none waits for torch in vain."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from ddrs import __version__
from ddrs.cli import corpus, doctor, init, jobs, models, reports, runs, serve, text
from ddrs.errors import INTERRUPTED, Interrupted, UserError
from ddrs.progress import log_to

app = typer.Typer(
    help="Use DDRS models. To train them, start a project with `init` and run Snakemake there.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ddrs {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add("Projects", init.init, doctor.doctor)
_add("Text", text.translate, serve.serve, text.score, text.segment, corpus.corpus)
_add("Models", models.export, models.speed, models.import_fairseq)
_add("Results", runs.status, runs.clean, reports.gather)
_add("Jobs of the workflow", jobs.look, jobs.check, jobs.run_step, jobs.wait_for_step)
_add("Jobs of the workflow", jobs.copy_model)
_add("Jobs of the workflow", reports.write_table, reports.draw_figures, reports.write_report)


def main() -> None:
    # Collections go through all that is imported, and would take a fifth of a short job's time.
    gc.set_threshold(20_000, 10, 1000)
    atexit.register(gc.freeze)
    sys.stderr = sys.stderr or io.StringIO()  # it is None if it is closed
    log_to(None)
    try:
        app(prog_name="ddrs")
    except (UserError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        logging.getLogger(__name__).error("ddrs: error: %s", message)
        sys.exit(1)
    except MemoryError:
        logging.getLogger(__name__).error("ddrs: error: out of memory")
        sys.exit(1)
    except Interrupted as stop:
        logging.getLogger(__name__).error("ddrs: %s: run it again to go on", stop)
        sys.exit(INTERRUPTED)

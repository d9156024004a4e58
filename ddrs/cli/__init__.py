"""The `ddrs` command. Each subcommand imports what it needs, so none waits for torch in vain."""

import logging
import sys

import typer

from ddrs.cli import jobs, tools
from ddrs.errors import UserError
from ddrs.progress import log_to

app = typer.Typer(
    help="Use DDRS models. To train them, run the Snakemake workflow.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for tool in (tools.translate, tools.score, tools.export, tools.speed, tools.segment):
    app.command()(tool)
for job in (jobs.run_step, jobs.copy_model, jobs.write_table, jobs.draw_figures):
    app.command(rich_help_panel="Jobs of the workflow")(job)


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

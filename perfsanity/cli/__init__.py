"""The `perfsanity` command: options in, one job, text out.

Each command imports what it uses when it runs, so that `--help` and `status` are quick.
"""

import atexit
import gc
import io
import os
import sys
import traceback

import click

from data.errors import UserError
from perfsanity.cli import bisect, check, compare, decisions, incidents, report, runs, serve, sql

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        # A large ingest makes millions of small objects that stay, so looking for cycles is waste.
        # So is a last look at exit, which takes a tenth of a second once pandas is loaded.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Under cron the locale may have no place for a name or a quotation mark.
            sys.stdout.reconfigure(errors="replace")
        # Python and Click end with 1 on any error, which would be the gate's word for a regression.
        try:
            return super().invoke(ctx)
        except UserError as error:
            from perfsanity.cli.terminal import complain

            complain(str(error))
            sys.exit(BAD_INPUT)
        except (KeyboardInterrupt, click.Abort):
            sys.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            # The reader has gone, as `head` does. Python would complain again while it flushes.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(PIPE_CLOSED)
        except Exception:
            traceback.print_exc()
            click.echo("error: that is a fault in perfsanity, and no verdict; report it", err=True)
            sys.exit(BAD_INPUT)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        *(serve.demo, runs.ingest, incidents.status, incidents.show, decisions.triage),
        *(decisions.note, decisions.retire, serve.serve, report.report, sql.sql, serve.mcp),
        *(compare.compare, bisect.bisect, check.check),
        *(runs.exclude, runs.forget, runs.analyze, runs.export),
    ],
)
@click.version_option(package_name="perfsanity")
def main() -> None:
    """Finds and explains regressions in LLM inference benchmarks.

    Start with `perfsanity demo`. Exit codes: 0 fine; 1 compare or check found a problem;
    2 bad input or usage; 3 compare or bisect cannot tell.
    """

"""The `perfsanity` command."""

import io
import sys

import click

from data.errors import UserError
from perfsanity.commands import bisect, check, gate, loading, looking, reporting, serving

BAD_INPUT = 2
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Under cron the locale may have no place for a name or a quotation mark.
            sys.stdout.reconfigure(errors="replace")
        try:
            return super().invoke(ctx)
        except UserError as error:
            from perfsanity.terminal import complain

            complain(str(error))
            sys.exit(BAD_INPUT)
        except KeyboardInterrupt:
            # Click would exit with 1, which says that the gate found a regression.
            sys.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        *(serving.demo, loading.ingest, looking.status, looking.show, looking.triage),
        *(looking.retire, serving.serve, reporting.report, looking.sql),
        *(
            gate.compare,
            bisect.bisect,
            check.check,
            loading.analyze,
            loading.forget,
            loading.export,
        ),
    ],
)
@click.version_option(package_name="perfsanity")
def main() -> None:
    """Finds and explains regressions in LLM inference benchmarks.

    Start with `perfsanity demo`. Exit codes: 0 fine; 1 compare or check found a problem;
    2 bad input or usage; 3 compare or bisect cannot tell.
    """

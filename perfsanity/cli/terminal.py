"""Results go to standard output, messages to standard error. Users' text is never markup."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

import click

from data.model.findings import Incident
from data.model.short_names import Shorten
from data.model.suspects import Suspect
from data.text import clip, one_line
from report.detail import Detail, facts, label, where

MAX_SUSPECTS, MAX_CELL = 50, 100


def say(text: str = "", *, bold: bool = False, colour: str | None = None) -> None:
    click.secho(one_line(text), bold=bold or None, fg=colour)


def note(text: str) -> None:
    click.echo(one_line(text), err=True)


def complain(text: str) -> None:
    click.echo(click.style("error: ", fg="red", bold=True) + one_line(text), err=True)


def heading(text: str) -> None:
    say()
    say(text, bold=True)


def table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in columns:
        grid.add_column(Text(one_line(name)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(one_line("" if cell is None else str(cell))) for cell in row))
    # A pipe has no edge to wrap at.
    Console(width=None if sys.stdout.isatty() else 100_000).print(grid)


def records(rows: Sequence[Mapping[str, object]]) -> None:
    table(list(rows[0]), (row.values() for row in rows))


def progress(steps: int, description: str) -> Iterator[int]:
    """Each step taken from this moves a bar, where there is a terminal to show one."""
    if not sys.stderr.isatty():
        return iter(range(steps))
    from rich.console import Console
    from rich.progress import track

    return iter(track(range(steps), description, console=Console(stderr=True), transient=True))


def incident(
    incident: Incident,
    as_of: datetime,
    left_open: Sequence[Incident] = (),
    suspect: Suspect | None = None,
    short: Shorten = str,
) -> None:
    colour = "yellow" if incident.is_open else None
    say(
        f"#{incident.incident_id} {label(incident)} ({', '.join(facts(incident, as_of))})",
        bold=True,
        colour=colour,
    )
    say(f"   {short(where(incident))}", colour="cyan")
    say(f"   {short(incident.summary)}")
    if suspect:
        say(f"   {suspect.guess}")
    for other in left_open:
        say(f"   Open when it stopped: #{other.incident_id} {label(other)}, {short(where(other))}")


def evidence(detail: Detail) -> None:
    shown = detail.incident
    if shown.first_bad_commit:
        good = shown.last_good_commit or "unknown"
        say(f"   Last good: {good}   First bad: {shown.first_bad_commit}")
    facts_told = {
        "Also moved": detail.moved,
        "Bug": shown.bug_url,
        "CI job": detail.job_url,
        "To run it again": detail.command,
    }
    for line in (
        detail.certainty,
        *(text and f"{name}: {text}" for name, text in facts_told.items()),
    ):
        if line:
            say(f"   {line}")
    heading("Cases")
    records(detail.cases)
    if detail.aliases:
        _block(
            "If these are new names, add this to perfsanity.toml and run `analyze`", detail.aliases
        )
    if detail.events:
        heading("Log lines")
        for event in detail.events:
            line = f":{event.line}" if event.line else ""
            say(f"{event.source}{line} ({event.kind})", colour="cyan")
            say(f"   {event.text}")
    if detail.last_lines:
        _block(detail.last_lines_title, detail.last_lines)
    if detail.kernel_table:
        heading("Kernels")
        say(detail.kernel_table[0])
        records(detail.kernel_table[1])
    if detail.config:
        heading("Config diff")
        table(
            ["Key", "Before", "After"],
            ([clip(cell, MAX_CELL) for cell in row] for row in detail.config),
        )
    if detail.suspects:
        heading(detail.suspects_title)
        say(detail.suspect_range)
        for suspect in detail.suspects[:MAX_SUSPECTS]:
            say(f"{suspect.rank}. {suspect} {suspect.url or ''}".rstrip())
            say(f"   {suspect.reason}")
        if len(detail.suspects) > MAX_SUSPECTS:
            say(f"The `suspects` view has all {len(detail.suspects):,}.")
    if detail.profile_hint:
        heading("Next step")
        say(detail.profile_hint)
    if detail.history:
        heading("Triage")
        rows = (
            [f"{when:%Y-%m-%d %H:%M}", *rest] for when, *rest in map(dict.values, detail.history)
        )
        table(["When", "Who", "Decision", "Cases", "Bug", "Note"], rows)


def _block(title: str, text: str) -> None:
    heading(title)
    for line in text.split("\n"):
        say(f"   {line}")

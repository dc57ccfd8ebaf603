"""Results go to standard output, messages to standard error. Users' text is never markup."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

import click

from data.model.findings import Incident
from data.model.words import Triage
from data.text import age, one_line, short
from report.detail import Detail, label, where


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


def incident(one: Incident, as_of: datetime) -> None:
    facts = [one.state, *[one.triage] * (one.triage != Triage.NEW), f"cause: {one.cause}"]
    facts += [f"open for {age(as_of - one.since)}"] * one.is_open
    say(
        f"#{one.incident_id} {label(one)} ({', '.join(facts)})",
        bold=True,
        colour="yellow" if one.is_open else None,
    )
    say(f"   {where(one)}", colour="cyan")
    say(f"   {one.summary}")


def evidence(detail: Detail) -> None:
    one = detail.incident
    if one.first_bad_commit:
        say(
            f"   Last good: {one.last_good_commit or 'unknown'}   First bad: {one.first_bad_commit}"
        )
    for line in filter(
        None, [detail.certainty, detail.moved and f"Moved: {detail.moved}", one.bug_url]
    ):
        say(f"   {line}")
    heading("Cases")
    records(detail.cases)
    if detail.events:
        heading("Log lines")
        for event in detail.events:
            say(f"{event.source}:{event.line} ({event.kind})", colour="cyan")
            say(f"   {event.text}")
    if detail.last_lines:
        heading("End of the log")
        for line in detail.last_lines.split("\n")[-10:]:
            say(f"   {line}")
    if detail.config:
        heading("Config diff")
        table(["Key", "Before", "After"], detail.config)
    if detail.suspects:
        heading("Suspect commits")
        say(detail.suspect_range)
        for commit in detail.suspects:
            author = f" ({commit.author})" if commit.author else ""
            say(f"{short(commit.sha)} {commit.subject}{author} {commit.url or ''}".rstrip())
    if detail.history:
        heading("Triage")
        records(
            [
                row | {"triage_time": f"{row['triage_time']:%Y-%m-%d %H:%M}"}
                for row in detail.history
            ]
        )

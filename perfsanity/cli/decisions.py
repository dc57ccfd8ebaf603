"""Commands that record what people decide."""

from __future__ import annotations

from pathlib import Path

import click

from data.text import count, short
from perfsanity.cli.options import with_path


@click.command()
@click.argument("incidents", metavar="INCIDENT...", nargs=-1, required=True)
@click.option(
    "--as",
    "state",
    type=click.Choice(["acknowledged", "expected", "noise", "new"], case_sensitive=False),
    help="acknowledged keeps it open; expected and noise close it; new takes a mark back.",
)
@click.option("--case", help="Only this case of the incident.")
@click.option("--gpu", help="Only its cases on this GPU type.")
@click.option("--bug", "bug_url", metavar="URL", help="Link to the bug.")
@click.option("--note", help="Why.")
@click.option("--assign", "assignee", metavar="NAME", help="Who is on it; '' for nobody.")
@click.option("--culprit", metavar="COMMIT", help="The commit that caused it; '' takes that back.")
@click.option("--merge-into", metavar="INCIDENT", help="Make it part of that incident.")
@click.option("--split", is_flag=True, help="Make --case or --gpu an incident of its own.")
@with_path
def triage(
    path: Path,
    incidents: tuple[str, ...],
    state: str | None,
    case: str | None,
    gpu: str | None,
    merge_into: str | None,
    split: bool,
    **details: str | None,
) -> None:
    """Record what you decided about incidents, or correct them.

    Example: perfsanity triage 3 --as expected --note 'new transfer path'
    """
    from data.store import triage
    from perfsanity.cli.terminal import say
    from perfsanity.jobs import decide

    says_more = state is not None or any(detail is not None for detail in details.values())
    if says_more + bool(merge_into) + split != 1:
        raise click.UsageError(
            "Give --as, --assign, --bug, --note or --culprit; or else only --merge-into or --split."
        )
    cases = [(case, gpu)] if case or gpu else None
    decision = triage.Decision(state, triage.local_user(), cases, **details)
    if merge_into:
        moved = decide.merge(path, incidents, merge_into, decision)
        say(f"Merged {count(moved, 'case')} into incident {merge_into}.")
    elif split:
        if len(incidents) > 1 or not cases:
            raise click.UsageError("--split takes one incident, and --case or --gpu.")
        new_id = decide.split(path, incidents[0], decision)
        say(f"Split incident {new_id} off incident {incidents[0]}.")
    else:
        for incident, marked in zip(incidents, decide.mark(path, incidents, decision), strict=True):
            for line in _receipt(incident, marked, state, details):
                say(line)


def _receipt(
    incident: str, cases: int, state: str | None, details: dict[str, str | None]
) -> list[str]:
    assignee, culprit = details["assignee"], details["culprit"]
    lines = [
        state and f"Marked {count(cases, 'case')} of incident {incident} as {state}.",
        assignee is not None
        and f"Incident {incident} is assigned to {assignee.strip() or 'nobody'}.",
        details["bug_url"] and f"Incident {incident} links to {details['bug_url']}.",
        culprit is not None
        and f"The culprit of incident {incident} is {short(culprit) or 'unknown'}.",
    ]
    return [line for line in lines if line] or [f"Noted for incident {incident}."]


@click.command()
@click.argument("text")
@click.option("--commit", help="The commit that it is about.")
@click.option("--time", help="The time that it is about.")
@click.option("--case", help="Only for this case.")
@click.option("--gpu", help="Only for this GPU type.")
@click.option("--undo", is_flag=True, help="Remove the note that was given like this.")
@with_path
def note(path: Path, text: str, undo: bool, **given: str | None) -> None:
    """Put a remark on the charts, and in the incidents that begin or end there.

    Example: perfsanity note 'new driver' --time 2026-09-12 --gpu B200
    """
    from data.model.notes import Note
    from data.store.triage import local_user
    from ingest.times import parse_time
    from perfsanity.cli.terminal import say
    from perfsanity.jobs import decide

    if bool(given["commit"]) == bool(given["time"]):
        raise click.UsageError("Give either --commit or --time.")
    time = parse_time(given["time"]) if given["time"] else None
    remark = Note(text, given["commit"] or None, time, given["case"], given["gpu"])
    decide.note(path, remark, local_user(), undo=undo)
    say("Removed the note." if undo else "Noted.")


@click.command()
@click.option("--case", help="The case that will not run again.")
@click.option("--gpu", help="The GPU type that is gone.")
@click.option("--branch", help="The branch that has ended, such as an old release's.")
@click.option("--undo", is_flag=True, help="Expect it again.")
@with_path
def retire(path: Path, case: str | None, gpu: str | None, branch: str | None, undo: bool) -> None:
    """Stop expecting a case, a GPU or a branch, and close what is open for it.

    Its history stays, and it is watched again as soon as it runs again.

    Example: perfsanity retire --gpu H200
    """
    from data.store import triage
    from perfsanity.cli.terminal import say
    from perfsanity.jobs import decide

    if not (case or gpu or branch):
        raise click.UsageError("Give --case, --gpu or --branch.")
    cases = decide.retire(path, [(case, gpu, branch)], triage.local_user(), undo=undo)
    say(f"{'Took back the retirement of' if undo else 'Retired'} {count(cases, 'case')}.")

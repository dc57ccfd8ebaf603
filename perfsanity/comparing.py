"""`compare`: ask git where the base is, judge the head, and print the result."""

from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from data.errors import UserError
from data.model.commits import branch_name
from data.model.comparison import Comparison
from data.model.findings import Finding
from data.model.settings import Settings
from data.store import Database, commits, incidents, sides
from data.text import HASH, short
from ingest.git import Repository
from perfsanity import terminal
from report.comparison import captions, compare_commits, headline, markdown, tables, title
from report.junit import junit


def judge(
    db: Database,
    settings: Settings,
    base: str,
    head: str,
    clone: Path | None,
    only: Sequence[str],
    fixes: Sequence[str],
) -> Comparison:
    base, head = branch_name(base), branch_name(head)
    commit, lineage = _ask_git(db, Repository(clone), base, head) if clone else (head, [])
    to_fix = [one for name in fixes for one in _to_fix(db, name)]
    result = compare_commits(db, settings, base, commit, lineage=lineage, only=only, fixes=to_fix)
    result.head_name = head
    return result


def show(result: Comparison, form: str) -> None:
    if form == "json":
        click.echo(msgspec.json.encode(result))
    elif form == "junit":
        click.echo(junit(result))
    elif form == "markdown":
        click.echo(markdown(result).encode(), nl=False)
    else:
        terminal.say(f"{title(result)}. {result.summary}", bold=True)
        for line in headline(result):
            terminal.say(line)
        for heading, rows in tables(result).items():
            terminal.heading(heading)
            if caption := captions(result).get(heading):
                terminal.say(caption)
            terminal.records(rows)


def _to_fix(db: Database, incident: str) -> Sequence[Finding]:
    members = incidents.members_of(db, incidents.get_incident(db, incident))
    findings = [member.finding for member in members]
    return [finding for finding in findings if finding.ongoing] or findings


def _ask_git(db: Database, repo: Repository, base: str, head: str) -> tuple[str, list[str]]:
    """The head's hash, and the base commit or fork point with its ancestors."""
    known = repo.resolve([base, head])
    head = known.get(head) or sides.find_head(db, head) or head
    if not sides.is_branch(db, base):
        return head, _lineage(db, repo, known[base], base, head) if base in known else []
    if fork_point := repo.fork_point(base, head):
        return head, _lineage(db, repo, fork_point, base, head)
    if not HASH.fullmatch(head):
        # A version label that is no tag has no place in git.
        return head, []
    # A guess could blame the head for all that the branch has gained since.
    remedy = repo.remedy if repo.tips(base) else f"fetch {base} into it, with its history"
    raise UserError(f"{repo.folder} does not show where {short(head)} left {base}; {remedy}")


def _lineage(db: Database, repo: Repository, start: str, base: str, head: str) -> list[str]:
    lineage = repo.lineage([start])
    if repo.is_shallow:
        # Earlier ingests may have stored the commits that the clone is cut off from.
        lineage += commits.ancestors(db, lineage[-1])[1:]
        if not sides.find_base(db, base, head, lineage).has_runs:
            raise UserError(
                f"{repo.folder} shows no commit at or before {short(start)} that has runs; "
                f"{repo.remedy}"
            )
    return lineage

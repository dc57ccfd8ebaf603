"""Compare two commits, as the gate does, or two GPU types at one commit."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from analysis.explain.kernels import diff_profiles
from analysis.gate.compare import compare_sides
from analysis.gate.like_for_like import like_for_like, places_in_doubt
from data.errors import UserError
from data.model.commits import branch_name
from data.model.comparison import CaseKernels, Comparison
from data.model.findings import Finding
from data.model.readings import readings_with
from data.model.settings import Settings
from data.model.sides import Place
from data.store import Database, between_commits, commits, incidents, sides
from data.text import HASH, short
from ingest.git import Repository
from report.detail import incident_url

MOST_KERNEL_DIFFS = 3


def gate(
    db: Database,
    settings: Settings,
    base: str,
    head: str,
    clone: Path | None,
    only: Sequence[str],
    fixes: Sequence[str],
) -> Comparison:
    """Judge a head by its name, with a clone's help if one is given."""
    base, head = branch_name(base), branch_name(head)
    commit, lineage = _ask_git(db, Repository(clone), base, head) if clone else (head, [])
    to_fix = [finding for name in fixes for finding in _to_fix(db, name)]
    result = compare_commits(db, settings, base, commit, lineage=lineage, only=only, fixes=to_fix)
    result.head_name = head
    return result


def compare_commits(
    db: Database,
    settings: Settings,
    base: str,
    head: str,
    places: Collection[Place] | None = None,
    *,
    lineage: Sequence[str] = (),
    only: Sequence[str] = (),
    fixes: Sequence[Finding] = (),
) -> Comparison:
    """Judge a head. `lineage` is the base or fork point with its ancestors, if git gave them."""
    head_name, head = head, sides.find_head(db, head) or head
    found = sides.find_base(db, base, head, lineage)
    loaded = sides.load_commits(db, settings, found, head, places)
    result = compare_sides(loaded, settings, only, fixes)
    readings = readings_with(settings.log_rules)
    past = sides.load_past(db, places_in_doubt(result, loaded, readings))
    result = like_for_like(result, loaded, past, readings)
    result.base_name, result.head_name = base, head_name
    result.incidents = [
        replace(incident, url=incident_url(settings, incident.incident_id))
        for incident in result.incidents
    ]
    worst_first = dict.fromkeys(verdict.place for verdict in result.verdicts)
    profiled = islice(
        between_commits.load_profiled(db, found, head, worst_first), MOST_KERNEL_DIFFS
    )
    result.kernels = [
        CaseKernels(*place, diff)
        for place, good, bad in profiled
        if (diff := diff_profiles(good, bad))
    ]
    return result


def compare_gpus(
    db: Database,
    settings: Settings,
    commit: str,
    base_gpu: str,
    head_gpu: str,
    places: Collection[Place] | None = None,
) -> Comparison:
    if base_gpu == head_gpu:
        raise UserError(f"Both sides are {base_gpu}. Choose two GPU types.")
    commit = sides.find_head(db, commit) or commit
    loaded = sides.load_gpus(db, settings, commit, base_gpu, head_gpu, places)
    return compare_sides(loaded, settings)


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

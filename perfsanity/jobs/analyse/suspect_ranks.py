"""Rank each incident's suspects and name its fix: load its evidence, weigh, and save."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from analysis.suspects import hints
from analysis.suspects.evidence import from_evidence
from analysis.suspects.fixes import find_fix
from analysis.suspects.ranking import Candidate, Ranked, Undone, rank, with_first
from analysis.suspects.reverts import Reverts
from analysis.suspects.top_suspect import reason_to_name
from data.model.commits import Diff, Graph, Range
from data.model.enums import Kind, State
from data.model.findings import Change, Comeback, Finding, Fix, Incident, LaneKey
from data.model.readings import READINGS
from data.model.records import Commit
from data.store import Database, commits, components, history, incidents, suspects
from data.text import short
from ingest.git import Repository
from ingest.git_diffs import read_diffs, readable
from perfsanity.jobs.analyse import descriptions

# Their diffs are kept too, for an incident that opens among them when no clone is at hand.
NEWEST_COMMITS = 300


def rank_suspects(db: Database) -> None:
    """Replace the suspects of every incident that a commit may have caused, and name its fix."""
    ranged = incidents.incidents_with_commits(db)
    ranker = _Ranker(db, commits.graph(db))
    ranges = [
        ranker.between(incident, incident.last_good_commit, incident.first_bad_commit)
        for incident in ranged
    ]
    of_libraries = _library_commits(db, ranged)
    comebacks = [ranker.comeback(incident) for incident in ranged]
    shas = [
        *(own.shas for own in ranges),
        *of_libraries.values(),
        *(own.commits for own in comebacks if own),
        [own.culprit_commit for own in ranged if own.culprit_commit],
    ]
    diffs = suspects.load_diffs(db, {sha for own in shas for sha in own})
    rows, frames = [], {}
    for incident, commit_range, comeback in zip(ranged, ranges, comebacks, strict=True):
        foreign = of_libraries.get(incident.incident_id, {})
        others = [Candidate(sha, subject, diffs.get(sha)) for sha, (_, subject) in foreign.items()]
        ranked = ranker.rank(incident, commit_range.shas, diffs, others)
        if comeback:
            comeback = replace(comeback, fix=ranker.fix(incident, comeback, ranked, diffs))
        frames[incident.incident_id] = replace(incident.frame, comeback=comeback)
        ranked, named = _with_what_is_known(ranked, incident, comeback, commit_range)
        rows += [
            {
                "incident_id": incident.incident_id,
                "commit_sha": suspect.sha,
                "component": foreign[suspect.sha][0] if suspect.sha in foreign else None,
                "rank": place,
                "reason": named if named and place == 1 else suspect.reason,
                "stands_out": bool(named) and place == 1,
            }
            for place, suspect in enumerate(ranked, 1)
        ]
    suspects.save_suspects(db, rows)
    descriptions.redescribe(db, ranged, frames)


def _with_what_is_known(
    ranked: list[Ranked], incident: Incident, comeback: Comeback | None, commit_range: Range
) -> tuple[list[Ranked], str | None]:
    """The ranking, led by a culprit that is known. Also returns the reason for a best guess."""
    if incident.culprit_commit:
        return with_first(ranked, incident.culprit_commit, "It is recorded as the culprit."), None
    if comeback and (fix := comeback.fix) and fix.undoes:
        reason = f"The fix is {short(fix.sha)}, {fix.reason}."
        return with_first(ranked, fix.undoes, reason), None
    if not ranked:
        return ranked, None
    return ranked, reason_to_name(ranked, incident.cause, is_whole=commit_range.is_whole)


def _library_commits(
    db: Database, ranged: Sequence[Incident]
) -> dict[int, dict[str, tuple[str, str]]]:
    """By incident and hash, the library and the subject of each commit that came in with it."""
    known = components.load_commits(db)
    leads = {incident.incident_id: incident.lead for incident in ranged}
    return {
        incident_id: {
            sha: (bump.component, subject)
            for bump in bumps
            for sha, subject in known.get(bump, {}).items()
        }
        for incident_id, bumps in components.bumps_at(
            db, leads, {own.component for own in known}
        ).items()
    }


def keep_diffs(db: Database, repo: Repository) -> None:
    """Store the diffs that the suspects lack, and rank them again."""
    if diffs := read_diffs(repo, suspects.without_diff(db, NEWEST_COMMITS)):
        suspects.add_diffs(db, diffs)
        rank_suspects(db)


def lacks_diffs(db: Database, repo: Repository) -> bool:
    return bool(readable(repo, suspects.without_diff(db, NEWEST_COMMITS)))


def rank_in_clone(
    db: Database, repo: Repository, incident: Incident | None, candidates: Sequence[Commit]
) -> list[Ranked]:
    """Rank commits that a clone has shown, newest first, though they may never have been stored."""
    stored = commits.graph(db)
    graph = Graph(
        stored.commits | {candidate.sha: candidate for candidate in candidates}, stored.ran
    )
    shas = [candidate.sha for candidate in candidates]
    diffs = suspects.load_diffs(db, shas)
    unread = {
        candidate.sha: candidate.parent
        for candidate in candidates
        if candidate.parent and candidate.sha not in diffs
    }
    diffs |= read_diffs(repo, unread)
    if incident:
        return _Ranker(db, graph).rank(incident, shas, diffs)
    return rank([Candidate(own.sha, own.subject, diffs.get(own.sha)) for own in candidates], [])


class _Ranker:
    """Holds what all incidents share, and loads each part of it when it is first needed."""

    def __init__(self, db: Database, graph: Graph) -> None:
        self._db, self._graph = db, graph
        self._reverts = Reverts(self._graph.commits.values())

    def between(self, incident: Incident, good: str | None, bad: str | None) -> Range:
        return self._graph.between(incident.branch, good or "", bad or "")

    def rank(
        self,
        incident: Incident,
        shas: Sequence[str],
        diffs: Mapping[str, Diff],
        others: Sequence[Candidate] = (),
    ) -> list[Ranked]:
        """Rank an incident's commits, and with them the `others` of its libraries.

        `shas` are newest first, and so are suspects of equal weight.
        """
        known, members = self._graph.commits, self._members[incident.incident_id]
        likelier = self._narrowed_to(incident, members, shas)
        candidates = [
            Candidate(
                sha,
                known[sha].subject,
                diffs.get(sha),
                self._undone(incident, sha, shas),
                sha in likelier,
            )
            if sha in known
            else Candidate(sha, is_narrowed_to=sha in likelier)
            for sha in shas
        ]
        if not (others or any(sha in known for sha in shas)):
            return rank(candidates, [])
        return rank([*candidates, *others], *self._hints(incident))

    def comeback(self, incident: Incident) -> Comeback | None:
        """Where the leading case recovered, or won back most of its loss."""
        lead = incident.lead
        if isinstance(lead, Change):
            gain = (
                lead.largest_gain if lead.kind == Kind.REGRESSION and not lead.shared_gain else None
            )
            if not gain or (lead.ongoing and lead.progress(gain[2]) > 1 / 2):
                return None
            last_bad, better = gain[:2]
        elif lead.recovered_commit and (last_bad := suspects.last_bad_commit(self._db, lead) or ""):
            better = lead.recovered_commit
        else:
            return None
        found = self.between(incident, last_bad, better)
        return Comeback(last_bad, better, tuple(found.shas) if found.is_whole else ())

    def fix(
        self,
        incident: Incident,
        comeback: Comeback,
        ranked: Sequence[Ranked],
        diffs: Mapping[str, Diff],
    ) -> Fix | None:
        known = self._graph.commits
        candidates = [
            Candidate(sha, known[sha].subject, diffs.get(sha))
            for sha in comeback.commits
            if sha in known
        ]
        culprit = incident.culprit_commit
        shas = [culprit] if culprit else [own.sha for own in ranked if not own.is_inert]
        if not (candidates and shas):
            return None
        return find_fix(rank(candidates, *self._hints(incident)), shas, known, diffs, self._reverts)

    def _hints(self, incident: Incident) -> tuple[list[hints.Hint], frozenset[str]]:
        """What to look for in commits, and the words that only spared cases have."""
        members = self._members[incident.incident_id]
        hit, spared = self._hit_and_spared(incident, members)
        evidence = [member.explanation for member in members]
        found = [*hints.from_cases(hit, spared), *from_evidence(incident.frame.clues, evidence)]
        for name in sorted({member.metric for member in members} & READINGS.keys()):
            found += hints.from_reading(name)
        return found, hints.spared_words(hit, spared)

    def _narrowed_to(
        self, incident: Incident, members: Sequence[Finding], shas: Sequence[str]
    ) -> set[str]:
        """The commits in most ranges of the lead's metric, if that sets them apart."""
        votes = Counter(dict.fromkeys(shas, 0))
        alike = (own for own in members if own.metric == incident.lead.metric)
        for ends, cases in Counter((own.good_commit, own.bad_commit) for own in alike).items():
            votes.update({sha: cases for sha in self.between(incident, *ends).shas if sha in votes})
        most = max(votes.values(), default=0)
        return {sha for sha in shas if votes[sha] == most > min(votes.values())}

    def _undone(
        self, incident: Incident, sha: str, shas: Sequence[str]
    ) -> tuple[Undone, str] | None:
        if undid := [other for other in self._reverts.undone_by(sha) if other in shas]:
            return Undone.IN_RANGE, undid[0]
        if not (reverts := [by for by in self._reverts.of(sha) if not self._reverts.of(by)]):
            return None
        last_bad = suspects.last_bad_commit(self._db, incident.lead)
        recovered = incident.lead.recovered_commit
        tip = self._graph.ran[incident.branch][-1]
        ahead = [
            by for by in reverts if tip in self._graph.lineage(by) and by not in self._off_branch
        ]
        stretches = {
            Undone.IN_RANGE: shas,
            Undone.TO_NO_EFFECT: self.between(incident, shas[0], last_bad).shas,
            Undone.AT_RECOVERY: self.between(incident, last_bad, recovered).shas,
            Undone.NOT_RUN_YET: [] if recovered else ahead,
        }
        found = ((when, by) for when, some in stretches.items() for by in reverts if by in some)
        return next(found, None)

    def _hit_and_spared(
        self, incident: Incident, members: Sequence[Finding]
    ) -> tuple[list[str], list[str]]:
        """Describe the cases hit and the spared.

        A case was spared if it ran both before the range and after it.
        """
        lanes = {member.lane for member in members}
        good, bad = (
            self._ranks.get((incident.branch, commit or ""), -1)
            for commit in (incident.last_good_commit, incident.first_bad_commit)
        )
        hit = [words for lane, words, _, _ in self._lanes if lane in lanes]
        spared = [
            words
            for lane, words, first, last in self._lanes
            if first <= good and bad <= last and lane not in lanes
        ]
        return hit, spared

    @cached_property
    def _members(self) -> dict[int | None, list[Finding]]:
        members = defaultdict(list)
        for finding in sorted(incidents.load_findings(self._db), key=lambda finding: finding.lane):
            if finding.state != State.WITHDRAWN:
                members[finding.filing.incident_id].append(finding)
        return members

    @cached_property
    def _off_branch(self) -> set[str]:
        return commits.off_branch(self._db)

    @cached_property
    def _lanes(self) -> list[tuple[LaneKey, str, int, int]]:
        return suspects.lane_spans(self._db)

    @cached_property
    def _ranks(self) -> dict[tuple[str, str], int]:
        return history.commit_order(self._db).ranks

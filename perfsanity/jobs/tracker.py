"""Keep one GitHub issue for each incident: open it, tell it the news, and close it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus

from data.errors import UserError
from data.model.findings import Incident
from data.model.records import now
from data.model.reports import Bug
from data.model.settings import Settings, Tracker
from data.store import Database, bugs, incidents, triage
from data.text import count
from perfsanity.jobs import teams
from perfsanity.jobs.report import Deliveries
from perfsanity.jobs.show import load_detail
from report import bugs as texts
from report.github import GitHub, Issue, Refused

MOST_OPENED = 10
WHO = "perfsanity"
# The times of runs may be off by a time zone.
CLOCKS_DIFFER = timedelta(days=1)


def keep_bugs(db: Database, settings: Settings, tracker: Tracker, team: str | None) -> Deliveries:
    """Bring the tracker up to date. What is done before GitHub fails stays recorded."""
    listed, outcome = incidents.all_incidents(db), Deliveries()
    if team is not None:
        own = {
            own.incident_id for own in teams.narrow(db, listed, teams.lanes_of(db, settings, team))
        }
        listed = [incident for incident in listed if incident.incident_id in own]
    try:
        keeper = _Keeper(db, settings, tracker.github, GitHub(tracker), outcome)
        keeper.open_bugs(listed)
        keeper.update_bugs(listed)
    except UserError as error:
        outcome.errors.append(f"the issues of {tracker.github} are not up to date: {error}")
    return outcome


@dataclass(frozen=True, slots=True)
class _Keeper:
    db: Database
    settings: Settings
    repository: str
    github: GitHub
    outcome: Deliveries

    def open_bugs(self, listed: Sequence[Incident]) -> None:
        known, imported = bugs.load_bugs(self.db, self.repository), bugs.first_import(self.db)
        have = {bug.incident_id for bug in known}
        due = [
            own
            for own in listed
            if own.incident_id not in have and texts.needs_a_bug(own, imported)
        ]
        if not due:
            return
        since = min(now(), *(incident.noticed for incident in due)) - CLOCKS_DIFFER
        numbers = {bug.number for bug in known}
        orphans = {
            names[0]: issue
            for issue in self.github.issues_since(since)
            if (names := texts.names_in(issue.body)) and issue.number not in numbers
        }
        opened = 0
        for incident in due:
            detail = load_detail(self.db, self.settings, incident.incident_id)
            keys = (key for member in detail.members for key in member.finding.filing.keys)
            if issue := next(filter(None, map(orphans.get, keys)), None):
                self._link(incident, issue, "Found")
            elif (opened := opened + 1) <= MOST_OPENED:
                issue = self.github.open(texts.title(incident), texts.body(detail, self.settings))
                self._link(incident, issue, "Opened")
        if opened > MOST_OPENED:
            left = count(opened - MOST_OPENED, "more incident")
            self.outcome.notes.append(f"One send opens {MOST_OPENED} issues, so {left} must wait.")

    def _link(self, incident: Incident, issue: Issue, verb: str) -> None:
        bug = Bug(incident.incident_id, issue.number, [])
        for name in texts.names_in(issue.body)[1:]:
            bugs.record(self.db, self.repository, bug, name)
        triage.triage(self.db, incident.incident_id, triage.Decision(None, WHO, bug_url=issue.url))
        self.outcome.sent.append(f"{verb} {issue.url} for incident {incident.incident_id}.")

    def update_bugs(self, listed: Sequence[Incident]) -> None:
        by_id = {incident.incident_id: incident for incident in listed}
        for bug in bugs.load_bugs(self.db, self.repository):
            if (incident := by_id.get(bug.incident_id)) and texts.updates(incident, bug.told):
                try:
                    self._update(bug, incident)
                except Refused as refusal:
                    self._give_up(bug, refusal)

    def _update(self, bug: Bug, incident: Incident) -> None:
        issue = self.github.issue(bug.number)
        written = {
            name for text in self.github.comments(bug.number) for name in texts.names_in(text)
        }
        is_open = issue.is_open
        for update in texts.updates(incident, bug.told):
            reopens = update.state_reason == "reopened"
            if not (is_open or reopens or update.name in written):
                # A person has closed it, and wants to hear no more.
                bugs.record(
                    self.db,
                    self.repository,
                    bug,
                    update.name if not update.state_reason else texts.GONE,
                )
                continue
            if update.name not in written:
                self.github.comment(bug.number, texts.comment(update, incident))
            if update.state_reason and is_open != reopens:
                self.github.set_state(bug.number, update.state_reason)
                is_open = reopens
            bugs.record(self.db, self.repository, bug, update.name)
            self.outcome.sent.append(f"Told {issue.url}: {update.sentence}")

    def _give_up(self, bug: Bug, refusal: Refused) -> None:
        """Go on with the other issues. One that is deleted is asked for no more."""
        if refusal.status == HTTPStatus.GONE:
            bugs.record(self.db, self.repository, bug, texts.GONE)
            self.outcome.notes.append(f"Issue {bug.number} of {self.repository} was deleted.")
        else:
            self.outcome.errors.append(f"issue {bug.number} of {self.repository}: {refusal}")

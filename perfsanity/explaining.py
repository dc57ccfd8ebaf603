"""Load what explains findings and incidents, and hand it to `analysis`."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from analysis.explain.changes import explain
from analysis.explain.reruns import second_opinion
from analysis.findings import failures
from analysis.incidents.grouping import Group
from analysis.incidents.summary import tell
from data.model.findings import Finding, LaneKey, SeriesRow
from data.model.history import CommitOrder, Lane
from data.store import Database, history, incidents


def explain_lanes(
    db: Database,
    lanes: Sequence[Lane],
    order: CommitOrder,
    changes: Sequence[Finding],
    series: Sequence[SeriesRow],
) -> list[Finding]:
    """Give these lanes' changes their clues, and return the lanes' failures."""
    by_key = {lane.key: lane for lane in lanes}
    noises: dict[LaneKey, dict[str, float]] = defaultdict(dict)
    for row in series:
        noises[LaneKey(row.case_name, row.gpu, row.branch)][row.metric] = row.noise
    needed = {run for one in changes for run in one.evidence.good_runs + one.evidence.bad_runs}
    details = history.run_details(db, needed.union(*map(failures.runs_needed, lanes)))
    for finding in changes:
        before = [details[run_id] for run_id in finding.evidence.good_runs]
        after = [details[run_id] for run_id in finding.evidence.bad_runs]
        opinion = second_opinion(finding, by_key[finding.lane], order)
        explain(finding, before, after, noises[finding.lane], opinion)
    return [found for lane in lanes for found in failures.find_failures(lane, details)]


def describe_incidents(
    db: Database,
    groups: Sequence[Sequence[Finding]],
    order: CommitOrder,
    needs_attention: Callable[[Sequence[Finding]], bool],
) -> None:
    """Write what every place shows of each incident. Its findings must be saved already."""
    incidents.save_descriptions(
        db, [tell(Group(list(group)), order, needs_attention) for group in groups]
    )

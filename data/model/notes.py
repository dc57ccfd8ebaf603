"""What people remark on the charts."""

from datetime import datetime
from typing import NamedTuple

from data.model.findings import LaneKey


class Note(NamedTuple):
    text: str
    commit: str | None
    # None for a commit that has neither run nor been shown by a clone.
    time: datetime | None
    # None stands for all.
    case_name: str | None
    gpu: str | None

    def covers(self, lane: LaneKey) -> bool:
        return self.case_name in (None, lane.case_name) and self.gpu in (None, lane.gpu)

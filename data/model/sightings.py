"""What a run is known by when it comes again, and what may then happen to the stored one."""

from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from msgspec import Struct, field

from data.model.records import LogMarks, Role


class Sighting(Struct, frozen=True, gc=False):
    """One telling of a run: a stored one, or one that is being loaded."""

    # Those being loaded are numbered within their batch.
    run_id: int
    is_stored: bool
    role: Role
    tool: str
    is_copy: bool
    source: str

    given_case: str | None
    # Empty until its batch has been named.
    case_name: str
    own_gpu: str
    gpu: str
    branch: str
    pr: str | None
    commit_sha: str
    # Rises along git's first parents, where a clone has shown the commit.
    position: int | None
    # Whether a person has moved it here.
    is_pinned: bool

    run_time: datetime
    own_time: datetime | None
    folder_time: datetime | None
    file_time: datetime | None
    # The same only for the same place in the very same file. Format 1 kept none.
    file_key: int | None
    file_results: int | None

    digest: int
    duration_seconds: float | None
    log_bytes: int
    # None for a run that was stored before format 3.
    logs: LogMarks | None
    values: dict[str, float] = field(default_factory=dict)

    @property
    def place(self) -> tuple[str, str, str | None, str]:
        return self.gpu, self.branch, self.pr, self.commit_sha

    @property
    def stated_time(self) -> datetime | None:
        return self.own_time or self.folder_time


class Again(Enum):
    """What a run that comes again may do to the stored one."""

    # Only add what it lacks: an export may be older than the corrections made since.
    KEEP = auto()
    # Also bring what its file says now.
    REVISE = auto()
    # Also bring the commit, case, GPU and time now stated.
    REPLACE = auto()


class How(StrEnum):
    """How a run that comes again stands to the stored one."""

    # From elsewhere, so it only adds what is lacking.
    COPY = auto()
    # From the same file, or a fuller one, so it has the last word.
    REREAD = auto()
    # The first reading of a file that format 1 stored, of which nothing need stay.
    RENEWED = auto()
    # A row of a table with other values.
    CORRECTED = auto()
    # With the other facts that a person has now given it.
    MOVED = auto()


class Pair(NamedTuple):
    new_id: int
    run_id: int
    how: How

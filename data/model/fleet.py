"""What the views of many cases at once are drawn from."""

from datetime import datetime

from msgspec import Struct

from data.text import one_line, short


class RecentCommit(Struct, frozen=True):
    """A commit that has runs, as it is offered for choosing."""

    commit_sha: str
    branch: str
    pr: str | None
    time: datetime
    gpus: list[str]
    subject: str | None

    def __str__(self) -> str:
        place = f"PR {self.pr}" if self.pr else self.branch
        parts = [short(self.commit_sha), f"{self.time:%-d %b %Y}", place, self.subject]
        return one_line(" · ".join(filter(None, parts)))


class Point(Struct, frozen=True):
    """One case at one commit: the medians of its ok runs. It has no values if all failed."""

    case_name: str
    gpu: str
    commit_sha: str
    # Its commit's place on the branch. None for a pull request, or a commit of another branch.
    rank: int | None
    time: datetime
    run_id: int
    gpu_count: int | None
    values: dict[str, float]

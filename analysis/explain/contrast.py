"""The runs before a finding and those that show it, which every kind of clue compares."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Generic, Self, TypeVar

from data.model.enums import Kind
from data.model.findings import Finding
from data.model.history import RunDetails
from data.text import is_hash

Runs = Sequence[RunDetails]
F_co = TypeVar("F_co", bound=Finding, covariant=True)


@dataclass(frozen=True, slots=True)
class Contrast(Generic[F_co]):
    finding: F_co
    good: Runs
    bad: Runs

    @property
    def is_worse(self) -> bool:
        return self.finding.kind != Kind.IMPROVEMENT

    @property
    def is_new_commit(self) -> bool:
        return self.finding.good_commit != self.finding.bad_commit

    @property
    def is_same_code(self) -> bool:
        """Only a hash shows that. A tag that the clone knows is stored as its hash."""
        return not self.is_new_commit and is_hash(self.finding.bad_commit)

    def only(self, can_show: Callable[[RunDetails], bool]) -> Self:
        """Keep the runs that can show a thing. One without a log says nothing of what logs hold."""
        good, bad = (list(filter(can_show, runs)) for runs in (self.good, self.bad))
        return replace(self, good=good, bad=bad)

    def typical(
        self, measure: Callable[[RunDetails], float | None]
    ) -> tuple[float | None, float | None]:
        """The median on each side, over the runs that have a value."""
        return _median(map(measure, self.good)), _median(map(measure, self.bad))

    def levels(self, metric: str) -> tuple[float | None, float | None]:
        return self.typical(lambda run: run.values.get(metric))


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(median(known)) if known else None

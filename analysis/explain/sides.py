"""The runs before a finding and those that show it, which every kind of clue compares."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.words import Kind

Runs = Sequence[RunDetails]


@dataclass(frozen=True, slots=True)
class Sides:
    finding: Finding
    good: Runs
    bad: Runs

    @property
    def is_worse(self) -> bool:
        return self.finding.kind != Kind.IMPROVEMENT

    @property
    def is_new_commit(self) -> bool:
        return self.finding.good_commit != self.finding.bad_commit

    def only(self, can_show: Callable[[RunDetails], bool]) -> "Sides":
        """A run that came without a log says nothing of what logs hold."""
        return Sides(
            self.finding, *(list(filter(can_show, runs)) for runs in (self.good, self.bad))
        )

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

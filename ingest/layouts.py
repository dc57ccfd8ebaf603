"""Formats that are only a map of keys: those in `layouts.toml`, and the user's `[[layouts]]`."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from data.errors import UserError
from data.model.metrics import CATALOGUE, Metric, convert, recognise
from data.model.records import FACTS, Result
from data.model.settings import FILE
from data.model.workload import FIELDS, Traits
from ingest.documents import look_up, read_side_file, split_place
from ingest.files import blaming
from ingest.folders.facts import make_facts
from ingest.requests.errors import errors_in
from ingest.requests.inline import timings_in
from ingest.source import counts_of, number
from ingest.traits import describe, figure, rough

_HEAD = ("tool", "files", "needs", "each", "is_copy")
_TRAITS = FIELDS | {"batch_size": "batch", "stage": "stage", "label": "label"}
_COUNTS = ("requests_asked", "requests_completed", "requests_failed", "duration_seconds")
_NO_METRICS = (*FACTS, *_TRAITS, *_COUNTS)
_STATISTIC = r"(?:quantiles_)?(mean|avg|average|median|p\d\d?(?:[.p]\d+)?)"
_GPUS = re.compile(r"(\d+) ?x ?(\D.*)")


class Place(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a value is: the first of these keys that a result has."""

    key: str | tuple[str, ...]
    unit: str = ""
    # The key that holds the unit, which then beats `unit`.
    unit_key: str | None = None
    # A length that is an average, and so varies from run to run.
    measured: bool = False

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.key,) if isinstance(self.key, str) else self.key


class Layout(msgspec.Struct, frozen=True):
    tool: str = "layout"
    # A user's layout is known by the names of its files, and a built-in one by its keys.
    files: str | None = None
    needs: tuple[str, ...] = ()
    # The key of a list that holds one result in each entry.
    each: str | None = None
    is_copy: bool = False
    # Every other key of its entry.
    places: dict[str, Place] = {}

    @property
    def metrics(self) -> dict[str, Place]:
        return {name: place for name, place in self.places.items() if name not in _NO_METRICS}

    @property
    def first_key(self) -> str:
        return next(iter(self.metrics.values())).keys[0]


def own_layouts(entries: Sequence[Mapping[str, Any]]) -> tuple[Layout, ...]:
    layouts = []
    for position, entry in enumerate(entries, 1):
        with blaming(f"{FILE}: entry {position} of [[layouts]]"):
            layouts.append(layout := _layout(entry))
            if not layout.files or not layout.metrics:
                raise UserError('it needs `files`, such as "out.json", and at least one metric')
    return tuple(layouts)


@cache
def built_in_layouts() -> tuple[Layout, ...]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return tuple(map(_layout, tomllib.loads(text)["layouts"]))


def _layout(entry: Mapping[str, Any]) -> Layout:
    places = {}
    try:
        layout = msgspec.convert({name: entry[name] for name in _HEAD if name in entry}, Layout)
        for name in [name for name in entry if name not in _HEAD]:
            place = entry[name] if isinstance(entry[name], dict) else {"key": entry[name]}
            places[name] = msgspec.convert(place, Place)
            _check_keys(name, places[name].keys)
            if name not in _NO_METRICS:
                _check_metric(name, places[name].unit)
    except msgspec.ValidationError as error:
        raise UserError(f"{error}; correct it") from error
    return msgspec.structs.replace(layout, places=places)


def _check_keys(name: str, keys: Sequence[str]) -> None:
    if not keys:
        raise UserError(f"{name} names no key; give it one, or remove it")
    for key in (key for key in keys if key.startswith("name:")):
        try:
            pattern = re.compile(key.removeprefix("name:"))
        except re.error as error:
            raise UserError(f"{key!r} is not a valid pattern ({error}); correct it") from error
        if not pattern.groups:
            raise UserError(f"{key!r} needs a group; put brackets around the part that is {name}")


def _check_metric(name: str, unit: str) -> None:
    """Refuse a misspelt metric.

    Any other name is a metric of the user's own, unless it is nearly one of ours.
    """
    if not recognise(name):
        for meant in difflib.get_close_matches(name, [*CATALOGUE, *_NO_METRICS, "files"], 1, 0.88):
            raise UserError(f"has the key {name!r}; did you mean {meant!r}?")
    convert(name, unit)


def read(layout: Layout, documents: Sequence[Any], path: Path) -> list[Result]:
    """The results in the documents of a file, if they are in this layout."""
    if layout.each:
        lists = (look_up(document, layout.each) for document in documents)
        documents = [one for found in lists if isinstance(found, list) for one in found]
    fitting = [
        document
        for document in documents
        if all(look_up(document, key) is not None for key in layout.needs)
    ]
    return [result for one in fitting if (result := _Record(layout, one, path).result())]


@dataclass(frozen=True, slots=True)
class _Record:
    layout: Layout
    document: Any
    path: Path

    def result(self) -> Result | None:
        measured = dict(self._measured())
        stated = {name: self._get(name) for name in FACTS}
        gpus = _GPUS.fullmatch(figure(stated["gpu"]))
        asked, completed, failed, seconds = (number(self._get(name), name) for name in _COUNTS)
        if completed is None and asked is not None:
            completed = asked - (failed or 0)
        if asked is None and completed is not None and failed is not None:
            asked = completed + failed
        counts, model = counts_of(completed, asked, seconds), figure(self._get("model")) or None
        if not measured and not counts.lost_many:
            if self.layout.needs:
                raise UserError(f"has nothing at {self.layout.first_key!r}; did it finish?")
            return None
        return Result(
            self.layout.tool,
            {metric.name: amount for metric, amount in measured.items()},
            self._traits(model, gpus and gpus[1]),
            make_facts(stated | {"gpu": gpus[2]} if gpus else stated),
            counts,
            model=model,
            errors=errors_in(self.document),
            is_copy=self.layout.is_copy,
            own_metrics=tuple(measured),
            timings=timings_in(self.document),
        )

    def _get(self, name: str) -> Any:
        place = self.layout.places.get(name)
        found = (self._at(key) for key in (place.keys if place else ()))
        return next((item for item in found if item not in (None, "null", "")), None)

    def _at(self, place: str) -> Any:
        """The value at a place.

        `name:PATTERN` is a part of the file's own name, and `FILE:KEY` lies beside it.
        """
        if place.startswith("name:"):
            found = re.search(place.removeprefix("name:"), self.path.name)
            return found and found[1]
        file, key = split_place(place)
        if file is None:
            return look_up(self.document, key)
        beside = self.path.parent / file
        return look_up(read_side_file(beside), key) if beside.is_file() else None

    def _measured(self) -> Iterator[tuple[Metric, float]]:
        for name, place in self.layout.metrics.items():
            unit = figure(place.unit_key and self._at(place.unit_key)) or place.unit
            found = {name: self._get(name)}
            for key in filter(lambda key: "*" in key, place.keys):
                found |= {f"{name} {which}": item for which, item in self._statistics(key)}
            for label, item in found.items():
                if (amount := number(item, label)) is not None:
                    metric, factor = convert(label, unit)
                    yield metric, amount * factor

    def _statistics(self, key: str) -> Iterator[tuple[str, Any]]:
        """The statistics under a key.

        A `*` in the last part of a key stands for the mean, the median and each percentile.
        """
        parent, _, last = key.rpartition(".")
        pattern = re.compile(re.escape(last).replace(r"\*", _STATISTIC), re.IGNORECASE)
        figures = look_up(self.document, parent)
        for name, item in figures.items() if isinstance(figures, dict) else ():
            if found := pattern.fullmatch(name):
                yield re.sub(r"(?<=\d)p", ".", found[1]), item

    def _traits(self, model: str | None, gpus: str | None) -> Traits:
        figures = {}
        for name, trait in _TRAITS.items():
            item, place = self._get(name), self.layout.places.get(name)
            figures[trait] = rough(number(item, name)) if place and place.measured else item
        label = figure(figures.pop("label"))
        del figures["model"]
        # A staged sweep picks its rates from what it has measured, so only the stage is stable.
        minor = {
            "gpus": gpus,
            "rate": figures.pop("rate") if figures["stage"] is not None else None,
        }
        tool = self.layout.tool.partition(",")[0]
        traits = describe(tool, label, model=model, minor=minor, untitled=None, **figures)
        # A user's layout that says nothing of the workload has no name to offer.
        return (
            traits if self.layout.needs or len(traits.defining) > 1 else Traits(minor=traits.minor)
        )

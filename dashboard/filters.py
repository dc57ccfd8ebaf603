"""The one way to narrow every page. It stays in the link, and follows from page to page."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from dashboard import session, url_state
from data.model.findings import Incident, LaneRow
from data.model.sides import Place
from data.model.workload import Case
from data.store import Database, incidents
from data.store.cases import load_cases
from perfsanity.jobs import teams


@dataclass(frozen=True, slots=True)
class Facet:
    label: str
    # A case's value, as the link has it. None where it is not known.
    of: Callable[[Case], object]
    # How a chosen value reads once the label has made way for it.
    wording: str = "{}"

    def value(self, case: Case) -> str | None:
        value = self.of(case)
        return None if value is None else str(value)


def _lengths(case: Case) -> str | None:
    lengths = case.workload.input_len, case.workload.output_len
    return "/".join(str(length or "?") for length in lengths) if any(lengths) else None


FACETS = {
    "team": Facet("Team", lambda case: case.team, "team {}"),
    "model": Facet("Model", lambda case: case.workload.model),
    "gpu": Facet("GPU", lambda case: case.gpu),
    "lengths": Facet("Lengths", _lengths),
    "concurrency": Facet("Concurrency", lambda case: case.workload.concurrency, "c={}"),
}
KEYS = ("search", *FACETS, "branch")
NO_MODEL = "No model stated"
# What a page picks from the cases that are left, by its key in the link.
PICKS: dict[str, Callable[[Case], str]] = {
    "case": lambda case: case.case_name,
    "of": lambda case: case.workload.model or NO_MODEL,
    "base_gpu": lambda case: case.gpu,
    "head_gpu": lambda case: case.gpu,
}


@dataclass(frozen=True, slots=True)
class Scope:
    """What is left. `lanes` has retired ones too."""

    cases: dict[Place, Case]
    lanes: list[LaneRow]
    every_lane: list[LaneRow]
    branch: str | None

    @property
    def places(self) -> set[Place] | None:
        """The cases that pass the filters, or None where all do."""
        return set(self.cases) if in_link().keys() - {"branch"} else None

    def narrow(self, db: Database, listed: list[Incident]) -> list[Incident]:
        return teams.narrow(db, listed, self.lanes) if in_link() else listed


def in_link() -> dict[str, list[str]]:
    return {key: st.query_params.get_all(key) for key in st.query_params if key in KEYS}


def carry_over(page: str) -> None:
    """The menu leads to a bare address, which takes the narrowing of the page before."""
    last_page, last = st.session_state.get("narrowing", (page, {}))
    if page != last_page and last and not in_link():
        st.query_params.update(last)
    st.session_state["narrowing"] = page, in_link()


def branches(lanes: Iterable[LaneRow]) -> list[str]:
    """The main one first: `main`, or else the one that ran last."""
    newest_first = sorted(lanes, key=lambda lane: (lane.branch == "main", lane.last_run))[::-1]
    return list(dict.fromkeys(lane.branch for lane in newest_first))


def _narrowed() -> None:
    url_state.forget("run", "rows")
    st.session_state["has_narrowed"] = True


def _keep_matching_picks(cases: Collection[Case]) -> None:
    for key, of in PICKS.items():
        if key in st.query_params and st.query_params[key] not in map(of, cases):
            url_state.forget(key, "metric")


def bar() -> Scope:
    db = session.database()
    every, lanes = load_cases(db), incidents.load_lane_rows(db)
    chosen = in_link()
    # On a phone it is one row that scrolls, unless that could hide a choice.
    with st.container(horizontal=True, wrap=bool(chosen), gap="xsmall", key="narrowing"):
        hidden: dict[str, Any] = {"label_visibility": "collapsed", "then": _narrowed}
        url_state.text("Search", "search", placeholder="Search cases", **hidden)
        for key, facet in FACETS.items():
            # Each offers what the others leave, so that no choice ends in an empty page.
            others = {other: values for other, values in chosen.items() if other != key}
            offered = {facet.value(case) for case in _left(every.values(), others)}
            if key != "team" or key in chosen or any(case.team for case in every.values()):
                url_state.choices(
                    facet.label,
                    key,
                    sorted(filter(None, offered), key=_naturally),
                    placeholder=facet.label,
                    format_func=facet.wording.format,
                    wrap=False,
                    **hidden,
                )
        branch = url_state.optional(
            "Branch", "branch", branches(lanes), placeholder="Branch", **hidden
        )
    for key, facet in FACETS.items():
        if unknown := set(chosen.get(key, ())) - set(map(facet.value, every.values())):
            raise url_state.unknown(key, sorted(map(str, unknown)))
    cases = {(case.case_name, case.gpu): case for case in _left(every.values(), chosen)}
    if not cases:
        st.info("No case is left. Take out one of the choices above.")
        st.stop()
    left = [lane for lane in lanes if lane.key[:2] in cases and branch in (None, lane.branch)]
    if st.session_state.pop("has_narrowed", False):
        on_branch = [cases[lane.key[:2]] for lane in left]
        _keep_matching_picks(on_branch if branch else cases.values())
    return Scope(cases, left, lanes, branch)


def _left(cases: Iterable[Case], chosen: dict[str, list[str]]) -> list[Case]:
    left = list(cases)
    for key in chosen.keys() & FACETS.keys():
        left = [case for case in left if FACETS[key].value(case) in chosen[key]]
    for word in " ".join(chosen.get("search", ())).lower().split():
        left = [
            case
            for case in left
            if word in f"{case.case_name} {case.gpu} {case.workload.model or ''}".lower()
        ]
    return left


def _naturally(text: str) -> list[str]:
    """A sort key by which 8 comes before 64."""
    return [part.zfill(12) if part.isdigit() else part.lower() for part in text.split("/")]

"""A comparison as tables of text, for the terminal, a pull-request comment and the dashboard."""

from analysis.gate.compare import INFRA, Comparison
from analysis.gate.verdicts import Verdict
from data.model.metrics import metric_named
from data.text import number, signed, some

Rows = list[dict[str, str]]
# With more series than this, those that did not move are only counted.
FEW = 20
# Every regression is listed, and this many that improved or could not be judged.
MOST_OTHERS = 50


def tables(result: Comparison, *, everything: bool = False) -> dict[str, Rows]:
    shown = result.verdicts
    if not everything and len(shown) > FEW:
        regressions = sum(one.verdict == "regression" for one in shown)
        shown = [one for one in shown if one.verdict != "unchanged"][: regressions + MOST_OTHERS]
    hidden = len(result.verdicts) - len(shown)
    found = {
        "Failures": [
            {
                "Case": one.case_name,
                "GPU": one.gpu,
                "Failure": "infrastructure: cannot tell; run it again"
                if one.relation == INFRA
                else one.relation,
                "Base": one.base or "",
                "Head": one.head or "ok",
            }
            for one in result.failures
        ],
        "Not fixed": [{"Case": name} for name in result.not_fixed],
        "Metrics" + f" ({hidden:,} more in --format json, none a regression)" * bool(hidden): list(
            map(_row, shown)
        ),
        "Skipped by the head": [{"Case": name} for name in result.skipped],
        "Config diff": [
            {
                "Key": one.what,
                "Base": one.base or "(unset)",
                "Head": one.head or "(unset)",
                "Cases": some(one.cases, 2),
            }
            for one in result.config
        ],
        "New events": [
            {"Kind": one.what, "Event": one.head or "", "Cases": some(one.cases, 2)}
            for one in result.new_events
        ],
    }
    return {title: rows for title, rows in found.items() if rows}


def _row(one: Verdict) -> dict[str, str]:
    verdict = one.verdict
    if verdict == "too noisy":
        verdict += (
            f": {one.repeats_needed} repeats would settle it"
            if one.repeats_needed
            else ": the base needs more runs too"
        )
    return {
        "Case": one.case_name,
        "GPU": one.gpu,
        "Metric": metric_named(one.metric).label,
        "Base": "" if one.base is None else number(one.base),
        "Head": number(one.head),
        "Change": signed(one.change_pct),
        "Noise": "" if one.noise_pct is None else f"{one.noise_pct:.1f} %",
        "Verdict": verdict,
    }

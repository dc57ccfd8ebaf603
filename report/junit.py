"""A comparison as JUnit XML, which CI servers show as tests: one for each case and GPU."""

import re
from collections import Counter, defaultdict
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from analysis.gate.conclusion import Ground, remarks
from data.model.comparison import CANNOT_TELL, FAIL, PASS, Comparison, name_of
from data.model.metrics import metric_named
from data.text import number, one_line, signed
from report.comparison_tables import failure_words, limit_words, title, verdict_words

# What XML 1.0 cannot hold, besides the control codes that `one_line` takes out.
_NO_CHARACTER = re.compile("[\ud800-\udfff\ufffe\uffff]")
_TAGS = {FAIL: "failure", CANNOT_TELL: "error"}


def junit(result: Comparison) -> bytes:
    """Write a comparison as JUnit XML.

    A case that fails the gate is a failure, and one that keeps it from telling an error.
    """
    grounds, lines = defaultdict(set), _lines(result)
    for case, ground in remarks(result):
        grounds[case].add(ground)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=_text(f"perfsanity: {title(result)}"))
    for case in sorted(grounds):
        test = SubElement(suite, "testcase", classname="perfsanity", name=_text(case))
        details = "\n".join(map(_text, lines[case]))
        if outcome := _outcome(grounds[case]):
            SubElement(test, outcome[0], message=outcome[1]).text = details
        SubElement(test, "system-out").text = details
    if result.exit_code != PASS and suite.find(f"*/{_TAGS[result.exit_code]}") is None:
        # With nothing to judge, the report must not look green.
        test = SubElement(suite, "testcase", classname="perfsanity", name="comparison")
        SubElement(test, _TAGS[result.exit_code], message=_text(result.summary))
    tags = Counter(element.tag for element in suite.iter())
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    suite.attrib |= {total: str(tags[tag]) for total, tag in totals.items()}
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _outcome(grounds: set[Ground]) -> tuple[str, str] | None:
    """The tag and message of a case that did not plainly pass."""
    for exit_code, tag in _TAGS.items():
        if words := [
            kind.words for kind in Ground if kind in grounds and kind.exit_code == exit_code
        ]:
            return tag, "; ".join(words)
    for ground in (Ground.ADVISORY, Ground.FAILING_TOO):
        if ground in grounds:
            return "skipped", ground.words
    return ("skipped", Ground.UNJUDGED.words) if grounds == {Ground.UNJUDGED} else None


def _lines(result: Comparison) -> dict[str, list[str]]:
    lines = defaultdict(list)
    for failure in result.failures:
        lines[name_of(failure.place)].append(f"{failure.head or 'ok'} ({failure_words(failure)})")
    for limit in result.limits:
        label = metric_named(limit.metric).label
        lines[name_of(limit.place)].append(f"{label} {limit_words(limit)}")
    for verdict in result.verdicts:
        figures = number(verdict.head)
        if verdict.base is not None:
            figures = f"{number(verdict.base)} to {figures} {signed(verdict.change_pct)}".strip()
        label = metric_named(verdict.metric).label
        lines[name_of(verdict.place)].append(f"{label} {figures}, {verdict_words(verdict)}")
    return lines


def _text(text: str) -> str:
    return _NO_CHARACTER.sub("\ufffd", one_line(text))

"""Whose log a file is. A job leaves others too, and those are no sign that a benchmark ran."""

import re
from enum import Enum, auto

_SERVER_NAME = re.compile(r"(?i)serve|worker|engine|prefill|decode|router|frontend")
CLIENT_NAME = re.compile(r"(?i)client|bench|aiperf|guidellm|locust")
_REPORT_NAME = re.compile(r"(?i)plot|chart|report|summary|upload")
_JOB_NAME = re.compile(
    r"(?i)llm|sglang|llama|slurm|console|std(out|err)|^(run|job|out)|\.(out|err)"
)
_SERVING_WORDS = re.compile(
    r"(?i)server|serving|listening|benchmark|tokens|loading|warm.?up|cuda|rocm|/v1/"
)


class Purpose(Enum):
    SERVER = auto()
    CLIENT = auto()
    # It may be either, or hold both.
    JOB = auto()
    # It tells of results afterwards, so its own errors ended no benchmark.
    REPORT = auto()
    OTHER = auto()


def purpose_of(name: str, head: str, *, shows_an_engine: bool) -> Purpose:
    """Judge a log by its name and its start. In doubt it is the job's, or a hang would hide."""
    if CLIENT_NAME.search(name):
        return Purpose.CLIENT
    if _SERVER_NAME.search(name):
        return Purpose.SERVER
    if shows_an_engine:
        return Purpose.JOB
    if _REPORT_NAME.search(name):
        return Purpose.REPORT
    is_the_jobs = _JOB_NAME.search(name) or not head.strip() or _SERVING_WORDS.search(head)
    return Purpose.JOB if is_the_jobs else Purpose.OTHER

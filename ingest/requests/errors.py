"""What a result says of the requests that failed."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from data.secrets import redact
from data.text import clip, one_line
from ingest.requests.request import MISSHAPEN

MAX_ERRORS = 5
MAX_MESSAGE = 500
# All of a Python traceback but the exception that it ends in.
_FRAMES = re.compile(r"(?s:.*)^Traceback \(most recent call last\):\n(?:[ \t].*\n)*+", re.MULTILINE)

Counted = Iterator[tuple[str, int]]


def errors_in(result: Mapping[str, Any]) -> tuple[tuple[str, int], ...]:
    """The commonest messages, each with the number of requests that failed with it.

    A list in a shape that we do not know is passed over: the result's figures stand without it.
    """
    stated: Counter[str] = Counter()
    for listed in (_serving, _aiperf, _guidellm, _genai_bench, _inference_perf):
        with suppress(*MISSHAPEN):
            for message, count in listed(result):
                if isinstance(message, str) and count > 0:
                    stated[message] += int(count)
    merged: Counter[str] = Counter()
    for message, count in stated.items():
        merged[_essence(message)] += count
    del merged[""]
    # Cut only after redacting: half a credential may no longer look like one.
    return tuple(
        (clip(redact(message[: 4 * MAX_MESSAGE]), MAX_MESSAGE), count)
        for message, count in merged.most_common(MAX_ERRORS)
    )


def _essence(message: str) -> str:
    """The message on one line. Python clients save a whole traceback, whose end is the error."""
    frames = _FRAMES.match(message)
    # JSON can hold half of a surrogate pair, which cannot be stored.
    error = message[frames.end() if frames else 0 :].encode(errors="replace").decode()
    return " ".join(one_line(error).split())


def _joined(*parts: object) -> str:
    return ": ".join(str(part) for part in parts if part)


def _serving(result: Mapping[str, Any]) -> Counted:
    """Count the serving benchmark's errors.

    `errors` comes only with the details. vLLM's Rust client always lists `failed_requests`.
    """
    messages = result.get("errors") or [request["error"] for request in result["failed_requests"]]
    if isinstance(messages, list):
        yield from ((message, 1) for message in messages)


def _aiperf(result: Mapping[str, Any]) -> Counted:
    for entry in result["error_summary"]:
        error = entry["error_details"]
        kind = " ".join(str(error[key]) for key in ("code", "type") if error.get(key))
        yield _joined(kind, error.get("message")), entry["count"]


def _guidellm(benchmark: Mapping[str, Any]) -> Counted:
    for request in benchmark["requests"]["errored"]:
        # Before 0.4 the message was the request's own.
        yield request.get("info", request)["error"], 1


def _genai_bench(result: Mapping[str, Any]) -> Counted:
    for request in result["individual_request_metrics"]:
        yield _joined(request.get("error_code"), request.get("error_message")), 1


def _inference_perf(result: Mapping[str, Any]) -> Counted:
    """Count inference-perf's errors.

    It counts by label, and keeps some of each label's messages. The first stands for them.
    """
    for label, group in result["failures"]["by_label"].items():
        yield _joined(label, *(entry["message"] for entry in group["messages"][:1])), group["count"]

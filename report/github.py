"""The few calls of GitHub's REST API that keep an issue, within its documented limits."""

import json
import os
import re
import time
import urllib.request
from collections.abc import Iterator
from datetime import datetime
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlsplit

from data.addresses import is_loopback
from data.errors import UserError
from data.model.settings import FILE, Tracker
from data.text import clip
from report.delivery import TIMEOUT, NoRedirects, retry_after

TOKEN = "PERFSANITY_GITHUB_TOKEN"
# Seconds. GitHub asks for a pause between writes, and for a minute's where it names no time.
BETWEEN_WRITES, UNSTATED_WAIT = 1.0, 60.0
# The e-mail waits for this, so a longer pause is left to the next send.
LONGEST_WAIT = 30
ATTEMPTS, PAGE, MOST_PAGES = 4, 100, 100
_NEXT_PAGE = re.compile(r'<([^>]+)>; *rel="next"')
_REMEDIES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: f"check {TOKEN}",
    HTTPStatus.FORBIDDEN: f"let {TOKEN} write issues",
    HTTPStatus.NOT_FOUND: f"check [tracker] in {FILE}, and that {TOKEN} can see it",
    HTTPStatus.GONE: "turn the repository's issues on",
}


class Refused(UserError):
    """GitHub has answered no to one request. Others may work."""

    def __init__(self, status: int, message: str) -> None:
        remedy = _REMEDIES.get(status, f"check [tracker] in {FILE}")
        super().__init__(f"GitHub answered {status} ({message}); {remedy}")
        self.status = status


class Issue(NamedTuple):
    number: int
    url: str
    body: str
    is_open: bool


class GitHub:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._api = tracker, tracker.api_url.rstrip("/")
        self._token, self._not_before = os.environ.get(TOKEN, "").strip(), 0.0
        self._last_write = -BETWEEN_WRITES
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise UserError(f"[tracker] in {FILE} needs a token; set {TOKEN}")
        if not (self._api.startswith("https://") or is_loopback(urlsplit(self._api).hostname)):
            raise UserError(f"{FILE}: api_url must begin with https://, to keep the token secret")

    def issues_since(self, time: datetime) -> Iterator[Issue]:
        """Those that were updated since then. The search API would find new ones only later."""
        for found in self._pages(f"issues?state=all&since={time:%Y-%m-%dT%H:%M:%SZ}&"):
            if "pull_request" not in found:
                yield _issue(found)

    def issue(self, number: int) -> Issue:
        return _issue(self._call("GET", f"issues/{number}"))

    def comments(self, number: int) -> list[str]:
        return [found.get("body") or "" for found in self._pages(f"issues/{number}/comments?")]

    def open(self, title: str, body: str) -> Issue:
        content = {"title": title, "body": body, "labels": self._tracker.labels}
        return _issue(self._call("POST", "issues", content))

    def comment(self, number: int, body: str) -> None:
        self._call("POST", f"issues/{number}/comments", {"body": body})

    def set_state(self, number: int, reason: str) -> None:
        """`reason` is completed, not_planned or reopened."""
        state = "open" if reason == "reopened" else "closed"
        self._call("PATCH", f"issues/{number}", {"state": state, "state_reason": reason})

    def _pages(self, path: str) -> Iterator[dict[str, Any]]:
        url: str | None = f"{self._api}/repos/{self._tracker.github}/{path}per_page={PAGE}"
        for _ in range(MOST_PAGES):
            if not url:
                return
            found, headers = self._request("GET", url, None)
            if not (isinstance(found, list) and all(isinstance(item, dict) for item in found)):
                raise _not_github()
            yield from found
            following = _NEXT_PAGE.search(headers.get("Link", ""))
            url = following and following[1]
        raise UserError(
            f"GitHub lists over {PAGE * MOST_PAGES:,} issues or comments to look through"
        )

    def _call(self, method: str, path: str, content: object = None) -> Any:
        return self._request(method, f"{self._api}/repos/{self._tracker.github}/{path}", content)[0]

    def _request(self, method: str, url: str, content: object) -> tuple[Any, Any]:
        """Make one request. Only a redirect or a rate limit is tried again: those did nothing."""
        for _ in range(ATTEMPTS):
            status, headers, answer = self._send(method, url, content)
            message = clip(str(answer.get("message")), 200) if isinstance(answer, dict) else ""
            is_limited = self._note_limits(status, headers, message)
            if status < HTTPStatus.MULTIPLE_CHOICES:
                return answer, headers
            if status < HTTPStatus.BAD_REQUEST:
                url = headers.get("Location", "")
            elif status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise UserError(f"GitHub answered {status}; the next send tries again")
            elif not is_limited:
                raise Refused(status, message.replace(self._token, "the token"))
        raise UserError("GitHub keeps putting the request off; the next send tries again")

    def _send(self, method: str, url: str, content: object) -> tuple[int, Any, Any]:
        if not url.startswith(f"{self._api}/"):
            raise UserError(f"GitHub points to an address outside {self._api}; check api_url")
        self._wait(is_write=method != "GET")
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "User-Agent": "perfsanity",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        data = None if content is None else json.dumps(content).encode()
        try:
            request = urllib.request.Request(url, data, headers, method=method)
            try:
                response = urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT)
            except HTTPError as refusal:
                response = refusal
            with response:
                return response.status, response.headers, _decoded(response.read())
        except (OSError, ValueError, HTTPException) as error:
            reason = getattr(error, "reason", None) or type(error).__name__
            raise UserError(
                f"GitHub was not reached ({reason}); the next send tries again"
            ) from error
        finally:
            if method != "GET":
                self._last_write = time.monotonic()

    def _wait(self, *, is_write: bool) -> None:
        pause = self._last_write + BETWEEN_WRITES - time.monotonic() if is_write else 0
        wait = max(self._not_before - time.time(), pause, 0)
        if wait > LONGEST_WAIT:
            raise UserError(
                f"GitHub's rate limit holds for {wait:,.0f} s more; the next send goes on"
            )
        time.sleep(wait)

    def _note_limits(self, status: int, headers: Any, message: str) -> bool:
        """Note when the next request may go. Returns whether a rate limit refused this one."""
        reset = headers.get("X-RateLimit-Reset", "")
        is_spent = headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal()
        is_limited = status == HTTPStatus.TOO_MANY_REQUESTS or (
            status == HTTPStatus.FORBIDDEN
            and (is_spent or "Retry-After" in headers or "rate limit" in message.lower())
        )
        if is_spent:
            self._not_before = float(reset)
        if is_limited and "Retry-After" in headers:
            self._not_before = max(
                self._not_before, time.time() + retry_after(headers["Retry-After"])
            )
        elif is_limited and not is_spent:
            self._not_before = time.time() + UNSTATED_WAIT
        return is_limited


def _decoded(body: bytes) -> Any:
    """An answer's JSON, or None for a proxy's error page."""
    try:
        return json.loads(body)
    except ValueError:
        return None


def _issue(found: Any) -> Issue:
    try:
        return Issue(
            int(found["number"]),
            str(found["html_url"]),
            found.get("body") or "",
            found["state"] == "open",
        )
    except (TypeError, KeyError, ValueError) as error:
        raise _not_github() from error


def _not_github() -> UserError:
    return UserError(f"the answer is not one of GitHub's API; check api_url in {FILE}")

"""A server on loopback that answers as GitHub's REST documentation says."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "synthetic-token"
# Smaller than GitHub's, so that a few issues take several pages.
PAGE = 4


class Repository:
    def __init__(self):
        self.issues, self.requests = [], []
        # The status, headers and body of the next answers, in place of the real ones.
        # `after_write` can end a connection before its answer.
        self.troubles = []
        self.after_write = lambda: None

    def add(self, **fields):
        number = len(self.issues) + 1
        url = f"https://github.example.com/acme/engine/issues/{number}"
        issue = {"number": number, "html_url": url, "state": "open", "body": None, "said": []}
        self.issues.append(issue | fields)
        return self.issues[-1]

    def answer(self, method, url, content):
        query = parse_qs(urlsplit(url).query)
        found = re.fullmatch(
            r"/repos/acme/engine/issues(?:/(\d+))?(/comments)?", urlsplit(url).path
        )
        if not found:
            return 404, {}, {"message": "Not Found"}
        if not found[1]:
            if method == "POST":
                is_valid = 0 < len(content["title"]) <= 256 and len(content["body"]) <= 65_536
                return (201, {}, self.add(**content)) if is_valid else (422, {}, {})
            [state] = query.get("state", ["open"])
            return self._page(
                url, [own for own in self.issues[::-1] if state in ("all", own["state"])]
            )
        issue = self.issues[int(found[1]) - 1]
        if issue.get("is_deleted"):
            return 410, {}, {"message": "This issue was deleted"}
        if found[2] and method == "GET":
            return self._page(url, issue["said"])
        if found[2]:
            issue["said"].append(content)
            return 201, {}, content
        issue |= content or {}
        return 200, {}, issue

    def _page(self, url, items):
        [page] = map(int, parse_qs(urlsplit(url).query).get("page", [1]))
        following = f'<{self.url}{url.partition("&page=")[0]}&page={page + 1}>; rel="next"'
        return (
            200,
            {"Link": following} if len(items) > PAGE * page else {},
            items[PAGE * (page - 1) :][:PAGE],
        )


def rate_limit(seconds):
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time() + seconds))}
    return 403, headers, {"message": "API rate limit exceeded"}


@contextmanager
def serving():
    repository = Repository()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            repository.requests.append(self.command)
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                status, headers, body = 401, {}, {"message": "Bad credentials"}
            elif repository.troubles:
                status, headers, body = repository.troubles.pop(0)
            else:
                status, headers, body = repository.answer(
                    self.command, self.path, json.loads(sent or "null")
                )
                if self.command != "GET" and repository.after_write():
                    return
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = do_PATCH = answer

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        repository.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield repository
        server.shutdown()

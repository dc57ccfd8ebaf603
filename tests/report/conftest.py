"""A mail server and a stand-in for Slack, both on loopback."""

import email
import email.policy
import json
import shutil
import ssl
import threading
from collections import defaultdict
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.project import Project, around, free_port


@pytest.fixture(scope="session")
def _dropped_database(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("dropped"))
    project.series([*around(992, 20), 615.3])
    with chdir(project.folder):
        project.ingest("--db", project.db)
    return project.db


@pytest.fixture
def dropped(project, _dropped_database):
    """The case r1 fell 38 % on night 20. It is loaded once, since many tests begin with it."""
    shutil.copy(_dropped_database, project.db)


class Mailbox:
    def __init__(self, project, security):
        self.project, self.security, self.port = project, security, free_port()
        self.messages, self.inboxes = [], defaultdict(list)
        self.refusing, self.unknown, self.hangs_up, self.logins = False, set(), False, 0
        # For a user or the step MAIL or DATA, replies to give before the usual one.
        self.replies = defaultdict(list)

    def settings(self, to=("team@example.com",), more=""):
        self.project.settings(f"""
            dashboard_url = "https://perf.example.com"
            [email]
            host = "127.0.0.1"
            port = {self.port}
            security = "{self.security}"
            sender = "perf@example.com"
            to = {json.dumps(list(to))}
            username = "perf"
            {more}
        """)

    def subjects(self, who="team"):
        return [message["Subject"].partition("] ")[2] for message in self.inboxes[who]]

    def texts(self, who):
        return [message.get_body(["plain"]).get_content() for message in self.inboxes[who]]

    def authenticate(self, *given):
        self.logins += 1
        return AuthResult(success=given[-1].password == b"open sesame", handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self.replies["MAIL"]:
            return self.replies["MAIL"].pop(0)
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if queued := self.replies[address.partition("@")[0]]:
            return queued.pop(0)
        if address.partition("@")[0] in self.unknown:
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if not session.authenticated:
            return "530 log in first"
        if self.replies["DATA"]:
            return self.replies["DATA"].pop(0)
        if self.refusing:
            return "554 not today"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append(message)
        for address in envelope.rcpt_tos:
            self.inboxes[address.partition("@")[0].lower()].append(message)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        if self.hangs_up == "in silence":
            server.transport.abort()
        return "421 going down" if self.hangs_up else "221 Bye"


@pytest.fixture(scope="session")
def authority():
    authority = trustme.CA()
    return authority, authority.issue_cert("127.0.0.1")


@pytest.fixture
def mailbox(request, project, monkeypatch, authority):
    """It takes mail only over TLS, and only after a login."""
    issuer, certificate = authority
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    issuer.cert_pem.write_to_path("authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
    monkeypatch.setenv("PERFSANITY_SMTP_PASSWORD", "open sesame")
    box = Mailbox(project, getattr(request, "param", "starttls"))
    box.settings()
    # aiosmtpd knows only of the TLS that it began itself.
    tls = {"ssl_context": context, "auth_require_tls": False}
    starttls = {"tls_context": context, "require_starttls": True, "auth_required": True}
    server = Controller(
        box,
        "127.0.0.1",
        box.port,
        authenticator=box.authenticate,
        **(tls if box.security == "tls" else starttls),
    )
    server.start()
    yield box
    server.stop()


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        status, headers, body = (
            self.server.replies.pop(0) if self.server.replies else (200, {}, "ok")
        )
        if status == 200:
            self.server.channels[self.path.split("/")[1]].append(text)
        self.reply(status, headers, body)

    def do_GET(self):
        self.reply(200, {}, "Some page that a redirect leads to.")

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, text in headers.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def slack(monkeypatch):
    """It gives the `replies` that are queued, and then accepts."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.replies, server.channels = [], defaultdict(list)
        server.hook = lambda channel, variable="PERFSANITY_SLACK_WEBHOOK": monkeypatch.setenv(
            variable, f"http://127.0.0.1:{server.server_port}/{channel}/hush"
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()

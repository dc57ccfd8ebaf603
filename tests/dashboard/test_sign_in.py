"""Who may make changes: the rules, then a real nginx and an OIDC provider, all on loopback."""

import re
import sys
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dashboard.sign_in import ReadOnly, Visit, visitor
from data.model.settings import Settings
from tests.browsing import PATIENCE, listening, settle, visit
from tests.dashboard.stand_ins import Listener, Provider, standing_in
from tests.programs import program
from tests.project import PERFSANITY, around, free_port

MANUAL = (Path(__file__).parents[2] / "docs/dashboard.md").read_text()
HEADER = 'sign_in.user_header = "User"'
PROXIES = HEADER + '\nsign_in.trusted_proxies = ["10.0.0.0/24"]'


def block(language, holding):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.M | re.S)
    return next(text for text in blocks if holding in text)


def name_of(settings, host="127.0.0.1", peer="127.0.0.1", **headers):
    return visitor(msgspec.toml.decode(settings, type=Settings), Visit(host, peer, headers), "me")


@pytest.mark.parametrize(
    ("settings", "visit", "name"),
    [
        ("", {}, "me"),
        ('dashboard_url = "http://localhost:8501"', {}, "me"),
        (HEADER, {"User": "on-call"}, "on-call"),
        (HEADER, {"User": "José".encode().decode("latin-1")}, "José"),
        (HEADER, {"User": "José"}, "José"),
        (PROXIES, {"host": "0.0.0.0", "peer": "10.0.0.7", "User": "on-call"}, "on-call"),
        (PROXIES, {"host": "::", "peer": "::ffff:10.0.0.7", "User": "on-call"}, "on-call"),
    ],
)
def test_who_may_make_changes(settings, visit, name):
    assert name_of(settings, **visit) == name


@pytest.mark.parametrize(
    ("settings", "visit", "reason"),
    [
        ("", {"host": "0.0.0.0"}, "others can reach it"),
        ('dashboard_url = "https://perf.example.com"', {}, "others can reach it"),
        ("", {"X-Forwarded-For": "10.0.0.7"}, "others can reach it"),
        (HEADER, {}, "sent no User"),
        (HEADER, {"host": "0.0.0.0", "peer": "10.0.0.7", "User": "x"}, "10.0.0.7 is not among"),
        (PROXIES, {"host": "0.0.0.0", "peer": "10.0.1.7", "User": "x"}, "10.0.1.7 is not among"),
        ("sign_in.oidc = true", {}, "sign in"),
    ],
)
def test_who_may_only_read(settings, visit, reason):
    with pytest.raises(ReadOnly, match=reason):
        name_of(settings, **visit)


def test_a_proxy_that_is_no_address_is_refused_at_the_start(project):
    project.settings('sign_in.trusted_proxies = ["gateway"]')

    assert "trusted_proxies: 'gateway'" in project.run("serve", code=2).stderr


@pytest.mark.parametrize(
    ("secrets", "complaint"),
    [
        (None, "lacks redirect_uri, cookie_secret, client_id, client_secret and server_metadata"),
        (block("ini", "[auth]").replace("cookie_secret", "cookie"), "lacks cookie_secret;"),
        (block("ini", "[auth]").replace("client_id", "[auth.default]\nid"), "lacks client_id;"),
        ("[auth", "cannot be read"),
    ],
    ids=range(4),
)
def test_oidc_without_its_secrets_is_refused_at_the_start(project, monkeypatch, secrets, complaint):
    monkeypatch.setenv("HOME", str(project.folder / "home"))
    project.settings("sign_in.oidc = true")
    if secrets:
        project.write(".streamlit/secrets.toml", secrets)

    said = " ".join(project.run("serve", code=2).stderr.split())
    assert complaint in said and "secrets.toml" in said


@pytest.fixture
def regressed(project):
    project.series(around(992, 20) + around(615, 3))
    project.ingest()
    return project


@contextmanager
def nginx(project, port, location):
    buffers = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config = project.write(
        "nginx/nginx.conf",
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {buffers} server {{ listen 127.0.0.1:{port}; {location} }} }}""",
    )
    with listening([program("nginx"), "-p", config.parent, "-c", config, "-e", "stderr"], port):
        yield


def save_a_mark(page):
    settle(page)
    page.get_by_role("radiogroup", name="Mark as").get_by_text("acknowledged").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Triage history")).to_be_visible()


@pytest.mark.parametrize("prefix", ["/", "/perf/"])
def test_the_manuals_proxy_block_signs_people_in(regressed, browser, prefix):
    front, back = free_port(), free_port()
    # Chromium takes every *.localhost for loopback, and Streamlit takes it for a foreign site.
    address = f"http://ci.localhost:{front}{prefix}"
    regressed.settings(
        block("toml", "user_header").replace("https://ci.example.com/perf/", address)
    )
    users = regressed.write("users", "José:{PLAIN}pw\n")
    location = (
        block("nginx", "proxy_pass")
        .replace("/perf/", prefix)
        .replace("8501", str(back))
        .replace("/etc/nginx/perfsanity.htpasswd", str(users))
        # With the visitor's address passed on, the header must still be believed.
        .replace("proxy_pass", "proxy_set_header X-Forwarded-For 192.0.2.1; proxy_pass")
    )
    login = {"username": "José", "password": "pw"}

    with (
        listening([PERFSANITY, "serve", "--port", back], back),
        nginx(regressed, front, location),
        browser.new_context(http_credentials=login) as context,
    ):
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        visit(page, address.rstrip("/"), "incident?id=1")
        save_a_mark(page)
        if prefix != "/":
            # Without its prefix, as from a proxy that strips it; and with no header.
            visit(page, f"http://127.0.0.1:{back}", "?run=1")
            expect(
                page.get_by_text("read-only: the proxy sent no X-Forwarded-User")
            ).to_be_visible()

    assert regressed.column("SELECT who FROM triage_history") == ["José"]


def test_oidc_signs_people_in_and_out(regressed, page):
    port = free_port()
    address = f"http://127.0.0.1:{port}/perf"
    regressed.settings(f'dashboard_url = "{address}"\nsign_in.oidc = true')
    secrets = block("ini", "[auth]").replace("https://ci.example.com/perf", address)

    with standing_in(Provider) as provider:
        secrets = secrets.replace("https://login.example.com", provider.address)
        regressed.write(".streamlit/secrets.toml", secrets)
        with listening([PERFSANITY, "serve", "--port", port], port):
            visit(page, address, "incident?id=1")
            expect(page.get_by_role("button", name="Save")).to_have_count(0)
            page.get_by_role("button", name="Sign in").click()
            page.get_by_role("link", name="Incident 1").click()
            save_a_mark(page)
            page.get_by_role("button", name="Sign out").click()
            page.get_by_role("link", name="Incident 1").click()
            expect(page.get_by_role("button", name="Sign in")).to_be_visible()

    assert regressed.column("SELECT who FROM triage_history") == ["on-call@example.com"]


def test_a_foreign_origin_is_refused_without_asking_for_the_public_address(project):
    port, origin = free_port(), "https://elsewhere.example"
    with standing_in(Listener) as service:
        # Streamlit's look-ups are led to the stand-in, and one is made to show that it is heard.
        script = f"""
from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins
net_util.get_external_ip = lambda: net_util._make_blocking_http_get("{service.address}/external")
net_util.get_internal_ip = lambda: net_util._make_blocking_http_get("{service.address}/internal")
is_url_from_allowed_origins("{origin}")
from perfsanity.cli import main
main()"""
        with (
            listening([sys.executable, "-P", "-c", script, "serve", "--port", port], port),
            pytest.raises(InvalidStatus, match="403"),
        ):
            stream = f"ws://127.0.0.1:{port}/_stcore/stream"
            connect(stream, origin=origin, proxy=None, open_timeout=PATIENCE / 1000)

    assert service.asked == ["/internal", "/external"]

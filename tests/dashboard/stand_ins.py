"""Servers on loopback that stand in for others: an OIDC provider, and one that only listens."""

import base64
import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey


@contextmanager
def standing_in(handler):
    """Yield the server. It has its `address`, and the paths that it was `asked` for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.address, server.asked = f"http://127.0.0.1:{server.server_port}", []
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Listener(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.answer({})

    def answer(self, document, status=200, **headers):
        self.send_response(status)
        for name, text in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


class Provider(Listener):
    """The authorization code flow of OpenID Connect Core 1.0, for someone already logged in."""

    KEY = ECKey.generate_key(auto_kid=True)
    CLIENT = "perfsanity:from your provider"

    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.address
        if url.path == "/authorize":
            asked = dict(parse_qsl(url.query))
            # The code is the nonce, so that the token endpoint needs no memory.
            back = urlencode({"code": asked["nonce"], "state": asked["state"]})
            self.answer({}, 302, Location=f"{asked['redirect_uri']}?{back}")
        elif url.path == "/keys":
            self.answer({"keys": [self.KEY.as_dict(private=False)]})
        else:
            self.answer(
                {
                    "issuer": issuer,
                    "authorization_endpoint": f"{issuer}/authorize",
                    "token_endpoint": f"{issuer}/token",
                    "jwks_uri": f"{issuer}/keys",
                    "id_token_signing_alg_values_supported": ["ES256"],
                }
            )

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        client = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
        assert parse_qsl(f"client={client}") == [("client", self.CLIENT)]
        now = int(time.time())
        claims = {
            "iss": self.server.address,
            "aud": "perfsanity",
            "sub": "1",
            "email": "on-call@example.com",
            "nonce": form["code"],
            "iat": now,
            "exp": now + 3600,
        }
        token = jwt.encode({"alg": "ES256", "kid": self.KEY.kid}, claims, self.KEY)
        self.answer({"access_token": "unused", "token_type": "Bearer", "id_token": token})

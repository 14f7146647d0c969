"""TLS and credentials, against a server that only checks them."""

import ssl
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from streams.config.search import SearchSettings
from streams.errors import Unavailable
from streams.search.engine import Engine
from tests.support.tls import self_signed


class Gate(BaseHTTPRequestHandler):
    def do_GET(self):
        admitted = self.headers["Authorization"] in ("Basic dXNlcjpyaWdodA==", "ApiKey right")
        self.send_response(200 if admitted else 401)
        self.send_header("Content-Type", "application/json" if admitted else "text/html")
        self.end_headers()
        self.wfile.write(b'{"nodes": {"a": {"version": "1.2"}}}' if admitted else b"<h1>Unauthorized</h1>")


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    pem = tmp_path_factory.mktemp("tls") / "gate.pem"
    pem.write_text("".join(self_signed()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), Gate) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()

        def ask(**settings):
            base = {"search_url": f"https://127.0.0.1:{server.server_port}", "search_ca_file": pem}
            with closing(Engine(SearchSettings(**base | settings))) as engine:
                return engine.version()

        yield ask
        server.shutdown()


def test_a_password_or_an_api_key_is_sent_over_tls(version):
    assert (
        version(search_username="user", search_password="right") == version(search_api_key="right") == "1.2"
    )


def test_a_wrong_password_names_its_setting(version):
    with pytest.raises(Unavailable, match="STREAMS_SEARCH_PASSWORD"):
        version(search_username="user", search_password="wrong")


def test_an_untrusted_certificate_names_its_setting(version):
    with pytest.raises(Unavailable, match="STREAMS_SEARCH_CA_FILE"):
        version(search_ca_file=None)

"""TLS and credentials, against a server that only checks them."""

import ssl
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from streams.config.search import SearchSettings
from streams.errors import Fatal
from streams.search.engine import Engine


class Gate(BaseHTTPRequestHandler):
    def do_GET(self):
        admitted = self.headers["Authorization"] in ("Basic dXNlcjpyaWdodA==", "ApiKey right")
        self.send_response(200 if admitted else 401)
        self.send_header("Content-Type", "application/json" if admitted else "text/html")
        self.end_headers()
        self.wfile.write(b'{"nodes": {"a": {"version": "1.2"}}}' if admitted else b"<h1>Unauthorized</h1>")


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=gate")
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = tmp_path_factory.mktemp("tls") / "gate.pem"
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    pem.write_bytes(certificate.public_bytes(Encoding.PEM) + private)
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
    with pytest.raises(Fatal, match="STREAMS_SEARCH_PASSWORD"):
        version(search_username="user", search_password="wrong")


def test_an_untrusted_certificate_names_its_setting(version):
    with pytest.raises(Fatal, match="STREAMS_SEARCH_CA_FILE"):
        version(search_ca_file=None)

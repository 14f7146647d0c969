"""The settings that name the database's TLS files, as the chart gives them."""

from contextlib import closing

import pytest

from streams.config import Settings
from streams.errors import Unavailable
from streams.local.servers import account
from streams.storage.opening import open_storage
from tests.support.databases import outside_client
from tests.support.services import database_server, server_folder
from tests.support.tls import self_signed


def check(url, **files):
    with closing(open_storage(Settings(database_url=url, **files))) as storage:
        return storage.check()


def test_the_files_are_used_unless_the_url_names_others(database_kind, tmp_path):
    identity, client = self_signed(), self_signed()
    texts = {"ca": identity.certificate, "cert": client.certificate, "key": client.key}
    files = {f"database_{name}_file": tmp_path / name for name in texts}
    for name, text in texts.items():
        (tmp_path / name).touch(0o600)
        (tmp_path / name).write_text(text)

    with server_folder() as folder:
        own, clients = str(folder / "server.pem"), str(folder / "clients.pem")
        account.write_file(folder / "server.pem", identity.key + identity.certificate)
        account.write_file(folder / "clients.pem", client.certificate)
        if database_kind == "mysql":
            tls, verify, ca_option = {"ssl_cert": own, "ssl_key": own, "ssl_ca": clients}, "?", "ssl-ca"
        else:
            account.write_file(folder / "hba", "hostssl all all all scram-sha-256 clientcert=verify-ca")
            tls = {"ssl": "on", "ssl_cert_file": own, "ssl_key_file": own, "ssl_ca_file": clients}
            tls["hba_file"], verify, ca_option = str(folder / "hba"), "?sslmode=verify-full&", "sslrootcert"
        server = database_server(database_kind, folder / "database", short_lived=True, settings=tls)
        try:
            server.start()
            if database_kind == "mysql":
                with outside_client(server.url) as admin:
                    admin.execute("alter user streams require x509")
            url, wrong_ca = server.url + verify, files | {"database_ca_file": tmp_path / "cert"}

            assert check(url.rstrip("?&"), **files).startswith("version")
            assert check(f"{url}{ca_option}={tmp_path / 'ca'}", **wrong_ca).startswith("version")
            with pytest.raises(Unavailable, match="certificate verify failed"):
                check(url.rstrip("?&"), **wrong_ca)
            with pytest.raises(Unavailable, match=r"Access denied|valid client certificate"):
                check(url.rstrip("?&"), database_ca_file=tmp_path / "ca")
        finally:
            server.kill()

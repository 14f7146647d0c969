"""A `mysql://` URL, with the options for TLS that MySQL's own clients have."""

import ssl
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from streams.errors import Fatal

_FORM = "mysql://USER:PASSWORD@HOST:PORT/DATABASE"
_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
TLS_FILES = ("ssl-ca", "ssl-cert", "ssl-key")
_OPTIONS = ("ssl-mode", *TLS_FILES)


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    database: str
    user: str
    password: str = field(repr=False)
    ssl_mode: str
    ssl_ca: str | None
    ssl_cert: str | None
    ssl_key: str | None

    @classmethod
    def parse(cls, url: str, tls_files: dict[str, str] | None = None) -> Self:
        """Raises `Fatal` with a message that repeats nothing of the URL, where a password may be anywhere."""
        try:
            parts = urlsplit(url.strip())
            port, database = parts.port or 3306, unquote(parts.path.removeprefix("/"))
            if parts.scheme != "mysql" or not (parts.hostname and parts.username and database):
                raise ValueError
            if parts.fragment or "@" in parts.path:
                raise ValueError
        except ValueError:
            raise _refusal(
                f"write it as {_FORM}, and percent-encode any of / ? # @ % in the password"
            ) from None
        options = {name.replace("_", "-"): it for name, it in parse_qsl(parts.query, keep_blank_values=True)}
        if options.keys() - _OPTIONS:
            raise _refusal(f"its only options are {', '.join(_OPTIONS)}")
        options = (tls_files or {}) | options
        authorities, certificate, key = (options.get(name) or None for name in TLS_FILES)
        usual = "VERIFY_IDENTITY" if authorities else "REQUIRED" if certificate else "PREFERRED"
        if (mode := options.get("ssl-mode", usual).upper()) not in _MODES:
            raise _refusal(f"ssl-mode is one of {', '.join(_MODES)}")
        if (authorities and not mode.startswith("VERIFY")) or (certificate and mode in _MODES[:2]):
            raise _refusal(f"with ssl-mode={mode} its certificates would not be used")
        user, password = unquote(parts.username), unquote(parts.password or "")
        return cls(parts.hostname, port, database, user, password, mode, authorities, certificate, key)

    def tls_context(self) -> ssl.SSLContext | None:
        """Gives the context of a mode that insists on TLS."""
        if self.ssl_mode in _MODES[:2]:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ssl_ca)
            if self.ssl_cert:
                context.load_cert_chain(self.ssl_cert, self.ssl_key)
        except OSError as error:
            raise _refusal(f"the files of ssl-ca, ssl-cert and ssl-key cannot all be read: {error}") from None
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which MySQL's own certificates would fail
        context.check_hostname = self.ssl_mode == "VERIFY_IDENTITY"
        if self.ssl_mode == "REQUIRED":
            context.verify_mode = ssl.CERT_NONE
        return context

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"mysql://{host}:{self.port}/{self.database}"


def _refusal(reason: str) -> Fatal:
    return Fatal(f"STREAMS_DATABASE_URL is not a MySQL URL that can be used: {reason}")

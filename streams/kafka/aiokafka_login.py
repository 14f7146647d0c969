"""aiokafka's logins: its options, and a connection that mends two of its faults.

aiokafka takes a broker's refusal of a token for success, and goes on using a connection whose session has
ended (`connections.max.reauth.ms`), which the broker then cuts.
"""

import math
import ssl
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import aiokafka.conn
from aiokafka import errors
from aiokafka.abc import AbstractTokenProvider
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.protocol.admin import SaslAuthenticateRequest

from streams.config import Settings
from streams.kafka.login import faults
from streams.kafka.login.faults import AccessRefused, Fault, NoToken
from streams.kafka.login.tokens import TokenSource, token_source

_TIMEOUT_MS = 10_000
# A connection takes no new request after this share of its session.
_SESSION_SHARE = 0.5
_REFUSALS = (
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: TokenSource, extensions: dict[str, str]) -> None:
        self.tokens, self._extensions = tokens, extensions

    async def token(self) -> str:
        return self.tokens.current().value

    def extensions(self) -> dict[str, str]:
        return self._extensions


def token_provider(settings: Settings) -> TokenProvider | None:
    tokens = token_source(settings)
    return TokenProvider(tokens, settings.kafka_sasl_extensions) if tokens else None


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    """Makes the context for aiokafka, which unlike librdkafka takes no file names."""
    if not settings.kafka_security_protocol.endswith("SSL"):
        return None
    context = ssl.create_default_context(cafile=settings.kafka_ca_file)
    if settings.kafka_cert_file:
        context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    return context


def client_options(settings: Settings) -> dict[str, Any]:
    """The options of a client or connection that makes a few requests and is closed."""
    provider = token_provider(settings)
    return {
        "client_id": "streams",
        "request_timeout_ms": _TIMEOUT_MS,
        "security_protocol": settings.kafka_security_protocol,
        "ssl_context": tls_context(settings),
        "sasl_mechanism": "OAUTHBEARER" if provider else settings.kafka_sasl_mechanism,
        "sasl_oauth_token_provider": provider,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password and settings.kafka_password.get_secret_value(),
    }


def replace_aiokafka_connection(settings: Settings, on_refusal: Callable[[AccessRefused], None]) -> None:
    """Has every aiokafka client of this process check its logins, and tell `on_refusal` of one that fails."""
    aiokafka.conn.AIOKafkaConnection = partial(_Connection, settings, on_refusal)


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    def __init__(
        self, settings: Settings, on_refusal: Callable[[AccessRefused], None], *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._settings, self._on_refusal = settings, on_refusal
        self._retires_at = math.inf

    async def connect(self) -> Any:
        try:
            return await super().connect()
        except NoToken as lack:
            raise self._refused(lack.fault) from None
        except ssl.SSLCertVerificationError as error:
            raise self._refused(faults.of_tls(str(error))) from None
        except _REFUSALS as error:
            if provider := self._sasl_oauth_token_provider:
                provider.tokens.note_refusal()
            raise self._refused(faults.of_login(self._settings, str(error))) from None

    def send(self, request: Any, expect_response: bool = True) -> Any:
        reply = super().send(request, expect_response)
        return self._checked(reply) if isinstance(request, SaslAuthenticateRequest) else reply

    def connected(self) -> bool:
        """Says no when the session is about to end, so that the client opens another connection."""
        if time.monotonic() < self._retires_at:
            return bool(super().connected())
        if not self._loop.is_closed():  # the finaliser asks too
            self._close_when_answered()
        return False

    async def _checked(self, sent: Awaitable[Any]) -> Any:
        reply = await sent
        # To a bad token a broker replies with no error code, and the reason as a further challenge.
        if self._sasl_mechanism == "OAUTHBEARER" and not reply.error_code and reply.sasl_auth_bytes:
            raise errors.SaslAuthenticationFailed(reply.sasl_auth_bytes.decode(errors="replace"))
        if lifetime_ms := getattr(reply, "session_lifetime_ms", 0):
            self._retires_at = time.monotonic() + _SESSION_SHARE * lifetime_ms / 1000
        return reply

    def _close_when_answered(self) -> None:
        if any(not answer.done() for *_, answer in self._requests):
            self._loop.call_later(0.5, self._close_when_answered)
        else:
            self.close(CloseReason.IDLE_DROP)

    def _refused(self, fault: Fault) -> Exception:
        """Reports the fault, and gives an error after which aiokafka tries again."""
        self._on_refusal(refusal := fault.as_error(self._settings))
        error: Exception = errors.KafkaConnectionError(str(refusal))
        return error

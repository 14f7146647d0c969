"""A worker's Faust app: its settings, and its one agent."""

import asyncio
import logging
import time
from typing import Any, cast

import faust
from faust.auth import OAuthCredentials
from faust.tables import TableManager
from faust.tables.recovery import Recovery
from faust.types.auth import SASLMechanism

from streams import metrics
from streams.agents.consumer import FetchConsumer, Source, Transport
from streams.config import Settings
from streams.kafka.aiokafka_login import replace_aiokafka_connection, tls_context, token_provider
from streams.kafka.login.faults import AccessRefused

log = logging.getLogger(__name__)

# The consumer tries again within a second, so a refusal that has not come again by now is over.
_REFUSED_SECONDS = 3


class App(faust.App):
    logger = logging.getLogger("faust.app")
    source: Source
    settings: Settings
    batch_bytes: int
    max_record_bytes: int
    # How many fetches the source has taken, and whether it is taking one now.
    fetches = 0
    is_dispatching = False
    # When each was last met.
    refusals: dict[str, float]

    def note_refusal(self, refusal: AccessRefused) -> None:
        """Notes that the consumer cannot log in or lacks an ACL, which aiokafka alone would not show."""
        recent = self._recent_refusals()
        if str(refusal) not in recent:
            log.warning("the consumer is waiting: %s", refusal)
        self.refusals = recent | {str(refusal): time.monotonic()}

    def refusal(self) -> str | None:
        return next(iter(self._recent_refusals()), None)

    def _recent_refusals(self) -> dict[str, float]:
        return {it: at for it, at in self.refusals.items() if time.monotonic() - at < _REFUSED_SECONDS}

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Creates none: they are for Faust's tables, and we have no tables."""


class _Recovery(Recovery):
    """Seeks to the stored offsets after each rebalance, and then lets the consumer read."""

    logger = logging.getLogger("faust.tables")

    async def _wait(self, coro: Any, timeout: Any = None) -> None:
        """Waits out any outage. Faust takes a timeout for a stop, and would never read again."""
        await super()._wait(coro)


class _NoTables(TableManager):
    logger = logging.getLogger("faust.tables")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._recovery = _Recovery(self.app, self, beacon=self.beacon, loop=self.loop)

    async def on_start(self) -> None:
        """Starts at once. Faust would first wait a second for tables to be declared."""
        await self._update_channels()
        await self.recovery.start()


def build_app(settings: Settings, source: Source, loop: asyncio.AbstractEventLoop) -> App:
    app = App(
        source.group,
        loop=loop,
        broker=[f"kafka://{server}" for server in settings.kafka_bootstrap.split(",")],
        broker_credentials=_credentials(settings),
        broker_client_id="streams",
        key_serializer="raw",
        value_serializer="raw",
        broker_max_poll_records=source.batch_records,
        stream_buffer_maxsize=1,  # it counts whole fetches
        # Past this interval aiokafka leaves the group for good. The health checks watch progress instead.
        broker_max_poll_interval=2_000_000,
        broker_session_timeout=settings.group_timeout_seconds,
        broker_heartbeat_interval=min(settings.group_timeout_seconds / 4, 1),
        broker_rebalance_timeout=2 * settings.group_timeout_seconds,
        broker_request_timeout=max(30, 3 * settings.group_timeout_seconds),
        broker_commit_interval=1,
        consumer_auto_offset_reset="earliest",
        consumer_metadata_max_age_ms=2000,  # new partitions are unseen until then
        stream_recovery_delay=0,
        table_standby_replicas=0,  # selects plain round-robin assignment
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        TableManager=_NoTables,
    )

    replace_aiokafka_connection(settings, app.note_refusal)
    app.source, app.settings, app.batch_bytes = source, settings, source.batch_bytes
    app.max_record_bytes, app.refusals = settings.max_record_bytes, {}

    @app.agent(app.topic(*source.topics), name="agent")
    async def agent(stream: Any) -> None:
        async for event in stream.noack().events():
            consumer, fetched = cast(FetchConsumer, app.consumer), event.value
            if fetched.epoch == consumer.epoch:
                metrics.BATCH_BYTES.observe(fetched.size)
                app.is_dispatching = True
                await source.on_fetch(consumer, fetched)
                app.fetches, app.is_dispatching = app.fetches + 1, False
            fetched.clear()  # Faust keeps its last event
            fetched.ahead = None
            await stream.ack(event)

    return app


def _credentials(settings: Settings) -> Any:
    context = tls_context(settings)
    if provider := token_provider(settings):
        return OAuthCredentials(oauth_cb=provider, ssl_context=context)
    if settings.kafka_uses_sasl:
        return faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password.get_secret_value() if settings.kafka_password else None,
            mechanism=SASLMechanism(settings.kafka_sasl_mechanism),
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None

"""Gives each topic's messages their schema id, and finds the writer's schema of each message."""

import json
import time
from collections.abc import Callable
from typing import Protocol

from streams.errors import BadRequest, Cause, Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.avro.envelopes import envelope_schema
from streams.kafka.avro.primitives import FRAME_BYTES, frame, schema_id_of
from streams.kafka.topics import Topics
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json

Encoder = Callable[[Json], bytes]

# A run of records with one unknown id costs one look-up.
_MISSING_SECONDS = 1.0


class Registry(Protocol):
    def register(self, subject: str, schema: str) -> int: ...

    def schema(self, schema_id: int) -> str | None:
        """The schema's text, or None if the registry answers that it has no such schema."""


class Schemas:
    """Caches the topics' schema ids and codecs. Every method may raise `Unavailable`.

    The registries for inputs and outputs differ only while following a live DataHub.
    """

    def __init__(self, model: Model, topics: Topics, inputs: Registry, outputs: Registry) -> None:
        self.topics = topics
        self._model = model
        self._inputs = inputs
        self._outputs = outputs
        self._encoders: dict[str, Encoder] = {}
        self._frames: dict[str, bytes] = {}
        self._codecs_by_frame: dict[tuple[str, bytes | None], Codec] = {}
        self._last_missing: tuple[str, int, float] = ("", 0, 0.0)

    def register_all(self) -> None:
        for topic in self.topics.envelopes():
            if self._registry(topic) is self._outputs:
                self.frame(topic)

    def schema(self, topic: str) -> Json:
        return envelope_schema(self._model, self.topics.envelopes()[topic])

    def frame(self, topic: str) -> bytes:
        """The five bytes that begin each message that we write to the topic."""
        if topic not in self._frames:
            if self._registry(topic) is not self._outputs:
                raise BadRequest(f"{topic} is only read while STREAMS_REGISTRY_REGISTER is false")
            schema = json.dumps(self.schema(topic), separators=(",", ":"))
            self._frames[topic] = frame(self._outputs.register(f"{topic}-value", schema))
        return self._frames[topic]

    def encoder(self, topic: str) -> Encoder:
        if topic not in self._encoders:
            start, encode = self.frame(topic), Codec(self.schema(topic)).encode
            self._encoders[topic] = lambda record: start + encode(record)
        return self._encoders[topic]

    def codec_of(self, topic: str, message: bytes | None) -> Codec:
        """The codec of the schema that a message names. Raises `Refusal` if the registry has none."""
        known = self._codecs_by_frame.get((topic, message and message[:FRAME_BYTES]))
        return known or self._load(topic, schema_id_of(message))

    def _load(self, topic: str, schema_id: int) -> Codec:
        missing_topic, missing_id, since = self._last_missing
        if (topic, schema_id) != (missing_topic, missing_id) or time.monotonic() - since > _MISSING_SECONDS:
            if (text := self._registry(topic).schema(schema_id)) is not None:
                return self._codecs_by_frame.setdefault((topic, frame(schema_id)), _codec(schema_id, text))
            self._last_missing = (topic, schema_id, time.monotonic())
        raise Refusal(Cause.UNDECODABLE, f"the schema id {schema_id} is not in the registry")

    def _registry(self, topic: str) -> Registry:
        return self._inputs if topic in (self.topics.proposals, self.topics.snapshots) else self._outputs


def _codec(schema_id: int, text: str) -> Codec:
    try:
        return Codec(json.loads(text))
    except ValueError:
        raise Refusal(Cause.UNDECODABLE, f"the schema with id {schema_id} is not an Avro schema") from None

"""Reads a body once its route asks for it: decompressed, within the limit, and few large ones at once."""

import asyncio
import gzip
import io
import zlib

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from streams.model.text import quoted

# A body is parsed before its request queues, and then takes many times its size.
LARGE_BODIES = 4
_LARGE_BYTES = 1024 * 1024
_WAIT_SECONDS = 15
# So that a client that has stopped sending keeps no other waiting for good.
_UPLOAD_SECONDS = 120


class BoundedBody:
    """Wraps ASGI's `receive`. A fault in the body raises `HTTPException`."""

    def __init__(
        self, receive: Receive, headers: Headers, limit: int, large_slots: asyncio.Semaphore
    ) -> None:
        self._receive = receive
        self._encoding = headers.get("content-encoding", "identity").strip().lower()
        self._limit = limit
        self._large_slots = large_slots
        self._delivered = self._has_slot = False

    async def __call__(self) -> Message:
        if self._delivered:
            return await self._receive()
        self._delivered = True
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                return await self._whole()
        except TimeoutError:
            raise HTTPException(
                408, f"the request's body did not arrive within {_UPLOAD_SECONDS} s"
            ) from None

    def close(self) -> None:
        if self._has_slot:
            self._large_slots.release()

    async def _whole(self) -> Message:
        received = bytearray()
        while True:
            message = await self._receive()
            if message["type"] != "http.request":
                return message
            received += message.get("body", b"")
            await self._admit(received)
            if not message.get("more_body"):
                break
        await self._admit(body := self._decompressed(received, _LARGE_BYTES))
        if len(body) > _LARGE_BYTES:
            await self._admit(body := self._decompressed(received, self._limit))
        return {"type": "http.request", "body": body}

    def _decompressed(self, body: bytearray, limit: int) -> bytes:
        """Gives the body, or its start if it has more than `limit` bytes."""
        try:
            match self._encoding:
                case "identity" | "":
                    return bytes(memoryview(body)[: limit + 1])
                case "gzip" | "x-gzip":
                    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
                case "deflate":
                    return zlib.decompressobj().decompress(body, limit + 1)
                case other:
                    raise HTTPException(415, f"Content-Encoding {quoted(other)} is not one of gzip, deflate")
        except (OSError, EOFError, zlib.error) as error:
            raise HTTPException(400, f"the request's body is not valid {self._encoding}: {error}") from None

    async def _admit(self, body: bytes | bytearray) -> None:
        if len(body) > self._limit:
            raise HTTPException(
                413,
                f"the request's body is over the limit of {self._limit} bytes, counted after decompression",
            )
        if len(body) > _LARGE_BYTES and not self._has_slot:
            try:
                async with asyncio.timeout(_WAIT_SECONDS):
                    self._has_slot = await self._large_slots.acquire()
            except TimeoutError:
                raise HTTPException(
                    503, f"the API is overloaded with {LARGE_BODIES} large requests. Nothing was changed"
                ) from None

"""Reads a request's body once a route asks for it: decompressed, and never beyond the limit."""

import gzip
import io
import zlib

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from streams.model.text import quoted


class BoundedBody:
    """Wraps ASGI's `receive`. It raises `HTTPException`, the only kind that FastAPI lets through."""

    def __init__(self, receive: Receive, headers: Headers, limit: int) -> None:
        self._receive = receive
        self._encoding = headers.get("content-encoding", "identity").strip().lower()
        self._limit = limit
        self._delivered = False

    async def __call__(self) -> Message:
        if self._delivered:
            return await self._receive()
        self._delivered = True
        body = bytearray()
        while True:
            message = await self._receive()
            if message["type"] != "http.request":
                return message
            body += message.get("body", b"")
            self._check_size(body)
            if not message.get("more_body"):
                return {"type": "http.request", "body": self._decompressed(bytes(body))}

    def _decompressed(self, body: bytes) -> bytes:
        try:
            match self._encoding:
                case "identity" | "":
                    return body
                case "gzip" | "x-gzip":
                    body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(self._limit + 1)
                case "deflate":
                    body = zlib.decompressobj().decompress(body, self._limit + 1)
                case other:
                    raise HTTPException(415, f"Content-Encoding {quoted(other)} is not one of gzip, deflate")
        except (OSError, EOFError, zlib.error) as error:
            raise HTTPException(400, f"the request's body is not valid {self._encoding}: {error}") from None
        self._check_size(body)
        return body

    def _check_size(self, body: bytes | bytearray) -> None:
        if len(body) > self._limit:
            raise HTTPException(
                413,
                f"the request's body is over the limit of {self._limit} bytes, counted after decompression",
            )

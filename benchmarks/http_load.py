"""A load generator that costs little: keep-alive clients on raw sockets, whose answers are checked later."""

import re
import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from benchmarks.rig import RunDoesNotCount

CLIENTS = 8
_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    text: bytes
    # What the caller needs to check the answer.
    subject: Any


@dataclass
class _Client:
    connection: socket.socket
    request: Request
    received: bytearray = field(default_factory=bytearray)


def get(path: str, subject: Any) -> Request:
    return Request(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode(), subject)


def post(path: str, body: bytes, subject: Any) -> Request:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return Request(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body, subject)


def exchange(port: int, requests: Iterator[Request], seconds: float) -> list[tuple[Any, bytes]]:
    """Has each client send one request after another for that long. Returns each subject with its answer."""
    answers = []
    deadline = time.perf_counter() + seconds
    with ExitStack() as opened, selectors.DefaultSelector() as selector:
        for _ in range(CLIENTS):
            connection = opened.enter_context(socket.create_connection(("127.0.0.1", port)))
            client = _Client(connection, next(requests))
            selector.register(connection, selectors.EVENT_READ, client)
            connection.sendall(client.request.text)
        while selector.get_map():
            if not (ready := selector.select(60)):
                raise RunDoesNotCount("the API stopped answering")
            for key, _ in ready:
                if (body := _receive(client := key.data)) is None:
                    continue
                answers.append((client.request.subject, body))
                if time.perf_counter() < deadline:
                    client.request = next(requests)
                    client.connection.sendall(client.request.text)
                else:
                    selector.unregister(client.connection)
    return answers


def _receive(client: _Client) -> bytes | None:
    """Reads what has arrived, and returns the answer's body once it is whole."""
    if not (data := client.connection.recv(1 << 16)):
        raise RunDoesNotCount("the API closed a connection")
    client.received += data
    head, ended, body = client.received.partition(b"\r\n\r\n")
    if not ended:
        return None
    length = _CONTENT_LENGTH.search(head)
    if not (length and head.startswith(b"HTTP/1.1 200")):
        raise RunDoesNotCount(f"{client.request.text[:200]!r} was answered {bytes(client.received[:1000])!r}")
    if len(body) < int(length[1]):
        return None
    client.received.clear()
    return bytes(body)

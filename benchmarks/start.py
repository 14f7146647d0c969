"""The time of `streams up` on a home that holds the demo catalogue."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.sides import RunDoesNotCount, Side
from tests.support.local_stack import Home, temporary_home


@contextmanager
def existing_home(side: Side, folder: Path) -> Iterator[Home]:
    with temporary_home(folder / f"home-{side.name}") as home:
        home.python, home.env = side.find_python(), side.environment(home.env)
        home.run("up", "--detach", "--demo", *home.ports)
        home.run("down")
        yield home


def up_seconds(home: Home) -> float:
    """Starts the stack, checks that it serves, and stops it."""
    started = time.perf_counter()
    home.run("up", "--detach", *home.ports)
    seconds = time.perf_counter() - started
    search = {"input": "orders", "entity": "dataset", "start": 0, "count": 10}
    reply = httpx.post(f"http://127.0.0.1:{home.port}/entities?action=search", json=search, timeout=60)
    if not (reply.is_success and reply.json()["value"]["entities"]):
        raise RunDoesNotCount(f"after `streams up`, a search was answered {reply.text[:1000]}")
    home.run("wait")  # which needs Kafka too
    home.run("down")
    return seconds

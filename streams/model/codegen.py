"""Writes one Python function line by line, for the fast paths that are generated from a schema."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any


class FunctionSource:
    """Names from a schema must enter a line only through `repr`."""

    def __init__(self, parameters: str) -> None:
        self.lines = [f"def generated({parameters}):"]
        self.depth = 1
        self._numbers = count()

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header)
        self.depth += 1
        yield
        self.depth -= 1

    def build(self, **scope: object) -> Callable[..., Any]:
        exec("\n".join(self.lines), scope)
        return scope["generated"]  # type: ignore[return-value]

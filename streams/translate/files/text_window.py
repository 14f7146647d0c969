"""A moving window on a long text that knows its line number."""

import re
from collections.abc import Iterator

from streams.model.limits import MAX_VALUES
from streams.model.validation.counts import most_values

_VALUES_AT_ONCE = MAX_VALUES // 2


class Window:
    """The part of a text that is in memory. `text[at:]` has been read and not yet used."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self.text = ""
        self.at = 0
        self._line = 1
        self._counted = 0  # the index whose line is `_line`
        self._line_start = 0  # of the window's first line, so zero or less

    def extend(self, wanted: int = 1) -> bool:
        """Drops what is used and reads `wanted` more characters. False at the end of the text.

        It stops sooner in text that is dense with values, since all that it reads may be parsed.
        """
        added: list[str] = []
        values = 0
        while wanted > 0 and values < _VALUES_AT_ONCE and (chunk := next(self._chunks, None)) is not None:
            added.append(chunk)
            wanted -= len(chunk)
            values += most_values(chunk) if wanted > 0 else 0
        if added:
            self.line()
            self._line_start = self._start_of_line(self.at) - self.at
            self.text = "".join([self.text[self.at :], *added])
            self.at = self._counted = 0
        return bool(added)

    def advance_to(self, pattern: re.Pattern[str]) -> str:
        """Moves to the next character that matches, and returns it. Returns "" at the end of the text."""
        while (found := pattern.search(self.text, self.at)) is None:
            self.at = len(self.text)
            if not self.extend():
                return ""
        self.at = found.start()
        return found[0]

    def peek(self) -> str:
        return self.text[self.at] if self.at < len(self.text) or self.extend() else ""

    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._line

    def position(self, index: int) -> str:
        """The line and column of an index that is not yet used."""
        line = self.line() + self.text.count("\n", self.at, index)
        return f"line {line}, column {index - self._start_of_line(index) + 1}"

    def _start_of_line(self, index: int) -> int:
        return self.text.rfind("\n", 0, index) + 1 or self._line_start

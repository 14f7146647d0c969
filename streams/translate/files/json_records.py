"""Splits a text into records: the items of JSON arrays, or objects that follow one another.

Streaming parsers give up on a whole file at one NaN or one very deep record. Here the standard decoder reads
a record at a time from a window on the text, so such a record fails alone.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from streams.errors import BadRequest, Cause, Refusal
from streams.model.limits import MAX_VALUES
from streams.model.text import quoted
from streams.model.validation.counts import has_more_values, too_many
from streams.translate.datahub.fields import too_deep
from streams.translate.files.text_window import Window

# Joining two files can leave a byte-order mark between records.
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_NEWLINE = re.compile(r"\n")
_STRUCTURE = re.compile(r'["\[\]{}]')
_STRING_END = re.compile(r'["\\]')
# Whole strings, and brackets that close within four levels: passing them one by one takes ten times as long.
_FLAT = r'[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+"'
_BALANCED = re.compile(f"(?:{_FLAT}|[\\[{{]" * 4 + f"(?:{_FLAT})*+" + r"[\]}])*+" * 4)
# An error this near the window's end may only be a word or an escape that is cut in two.
_LONGEST_TOKEN = 12
_HINTS = {
    **dict.fromkeys("/#", "JSON has no comments"),
    **dict.fromkeys("}]", "remove the comma before this bracket, or add what is missing"),
    **dict.fromkeys("'“”", 'strings take plain double quotes (")'),
    "`": "remove the Markdown fence",
}


class MalformedText(BadRequest):
    """The text is not JSON, and nothing more can be read. The message gives the position."""


class EmptyText(MalformedText):
    """The text is empty, as a failed job leaves it. It is not taken for a file of no records."""


class Record(NamedTuple):
    line: int
    value: Any  # a `Refusal` in place of a record that cannot be used


def split_records(chunks: Iterator[str], max_record_length: int) -> Iterator[Record]:
    """Yields the records one at a time. A syntax error ends an array; outside one it costs its line."""
    return _Splitter(Window(chunks), max_record_length).records()


class _Splitter:
    def __init__(self, window: Window, max_record_length: int) -> None:
        self._window = window
        self._limit = max_record_length
        self._refusal: Refusal | None = None
        self._decoder = json.JSONDecoder(parse_float=self._float, parse_constant=self._constant)

    def records(self) -> Iterator[Record]:
        if not self._window.advance_to(_NOT_SPACE):
            raise EmptyText("it is empty")
        while first := self._window.advance_to(_NOT_SPACE):
            if first == "[":
                yield from self._items()
            else:
                yield self._top_level_record()

    def _items(self) -> Iterator[Record]:
        window = self._window
        window.at += 1
        while self._next_in_array() != "]":
            yield Record(window.line(), self._value())
            if window.text.startswith(",", window.at) or (following := self._next_in_array()) == ",":
                window.at += 1
            elif following != "]":
                raise MalformedText(f'not valid JSON at {window.position(window.at)}: expected "," or "]"')
        window.at += 1

    def _next_in_array(self) -> str:
        if found := self._window.advance_to(_NOT_SPACE):
            return found
        raise self._cut_off('before the closing "]"')

    def _top_level_record(self) -> Record:
        line = self._window.line()
        try:
            return Record(line, self._value())
        except MalformedText as error:
            if not self._skip_to_next_record():
                raise
            return Record(line, Refusal(Cause.UNDECODABLE, str(error)))

    def _skip_to_next_record(self) -> bool:
        """Moves to the next line that begins with `{`. A record's inner lines are indented, or close it."""
        window = self._window
        while window.advance_to(_NEWLINE):
            window.at += 1
            if window.peek() == "{":
                return True
        return False

    def _value(self) -> Any:
        window = self._window
        while True:
            self._refusal = None
            try:
                value, end = self._decoder.raw_decode(window.text, window.at)
            except json.JSONDecodeError as error:
                held = len(window.text) - window.at
                if not _may_be_unfinished(error):
                    raise self._malformed(error) from None
                if held > self._limit:
                    return self._skip(self._too_long())
                if has_more_values(window.text[window.at :]):
                    return self._skip(too_many("the record"))
                if not window.extend(min(held, self._limit + 1 - held)):
                    raise self._cut_off(f"in the record that begins on line {window.line()}") from None
            except RecursionError:
                return self._skip(too_deep())
            except ValueError:  # Python refuses to read an integer of thousands of digits
                return self._skip(_huge_integer())
            else:
                if (
                    len(window.text) - end < _LONGEST_TOKEN
                    and type(value) in (int, float)
                    and window.extend()
                ):
                    continue  # the number may go on
                start, window.at = window.at, end
                if end - start > MAX_VALUES and has_more_values(window.text[start:end]):
                    return too_many("the record")
                return self._too_long() if end - start > self._limit else self._refusal or _writable(value)

    def _skip(self, refusal: Refusal) -> Refusal:
        """Passes over a value by its brackets alone, without holding it."""
        window, depth = self._window, 0
        line = window.line()
        while mark := window.advance_to(_STRUCTURE):
            window.at += 1
            if mark == '"':
                self._skip_string()
            else:
                depth += 1 if mark in "[{" else -1
            if depth <= 0:
                return refusal
            if balanced := _BALANCED.match(window.text, window.at):
                window.at = balanced.end()
        raise self._cut_off(f"in the record that begins on line {line} ({refusal.reason})")

    def _skip_string(self) -> None:
        window = self._window
        while mark := window.advance_to(_STRING_END):
            window.at += 1
            if mark == '"' or not window.peek():
                return
            window.at += 1

    def _float(self, text: str) -> float:
        if math.isinf(number := float(text)):
            self._refusal = Refusal(
                Cause.OVER_LIMIT, f"the number {quoted(text)} is above the limit of 1.8e308"
            )
        return number

    def _constant(self, word: str) -> None:
        self._refusal = Refusal(Cause.UNDECODABLE, f"{word} is not a JSON number; leave the field out")

    def _too_long(self) -> Refusal:
        return Refusal(Cause.OVER_LIMIT, f"the record is longer than the limit of {self._limit:,} characters")

    def _malformed(self, error: json.JSONDecodeError) -> MalformedText:
        problem = error.msg.removesuffix(" at").lower()
        if problem.startswith("expecting") and (found := error.doc[error.pos : error.pos + 1]) in _HINTS:
            problem += f"; {_HINTS[found]}"
        elif "trailing comma" in problem:  # Python 3.13 and later point at the comma, not at the bracket
            problem += "; remove the comma, or add what is missing"
        return MalformedText(f"not valid JSON at {self._window.position(error.pos)}: {problem}")

    def _cut_off(self, where: str) -> MalformedText:
        return MalformedText(f"cut off at {self._window.position(len(self._window.text))}, {where}")


def _may_be_unfinished(error: json.JSONDecodeError) -> bool:
    if error.msg.startswith("Unterminated string"):
        return True
    is_near_end = len(error.doc) - error.pos <= _LONGEST_TOKEN
    return is_near_end and not any(mark in error.doc[error.pos :] for mark in "\n}]")


def _writable(value: Any) -> Any:
    """The value if it can be written as UTF-8 JSON again, or else a `Refusal`."""
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError as error:
        if "Recursion" in str(error):
            return too_deep()
        if "Integer" in str(error):
            return _huge_integer()
        return Refusal(
            Cause.UNDECODABLE,
            "the record holds a lone surrogate, or bytes that are not UTF-8; save the file as UTF-8",
        )
    return value


def _huge_integer() -> Refusal:
    return Refusal(Cause.OVER_LIMIT, "the record holds a whole number above the limit of 64 bits")

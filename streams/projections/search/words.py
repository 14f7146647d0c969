"""Splits text into words, for documents and queries alike. The search engine only splits at spaces."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from anyascii import anyascii

# Stands between two values in a document, so that no phrase spans them.
GAP = " | "

_BETWEEN_VALUES = "\0"
_CACHED_TOKENS = 65_536
_MAX_WORD_LENGTH = 64
_MAX_CACHED_LENGTH = 200
_MAX_JOINED_ENDINGS = 6
_MIN_RANDOM_LENGTH = 16

# The head of a URN, and the type notes inside a column's path.
_NOISE = re.compile(r"urn:li:\w+:|\[(?:version|key|type)=[^\]\[\0]*\]|%2[89C]")
# The scripts of India write vowels as marks, which `\w` leaves out.
_LETTERS = r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0df3])+"
_IDENTIFIER = re.compile(rf"{_LETTERS}(?:[_-]+{_LETTERS})*")
_ASCII_IDENTIFIER = re.compile(r"[a-zA-Z0-9]+(?:[_-]+[a-zA-Z0-9]+)*")  # several times quicker
_ACCENTS = re.compile("[\u0300-\u036f]")
# Over a run's shapes: U is upper case, s the letter s, l any other letter, d a digit, x an ideograph.
_PART = re.compile(r"U{2,}s(?![ls])|U+(?![ls])|U?[ls]+|d+|x")
_ALTERNATING = re.compile(r"(?:d+[Uls]+){3}")
_HEX_ENDING = re.compile(r"(?:\A[a-f]+)?(?<!\d)(?:\d+[a-f]+){3,}\d*\Z", re.IGNORECASE)
_SILENT_E = ("che", "she", "sse", "use", "xe", "ie")

_words, _joined = itemgetter(0), itemgetter(1)


class Identifier(NamedTuple):
    """A name such as `raw_orderItems`: letters and digits, held together by `_` or `-`."""

    parts: tuple[str, ...]  # raw, order, items

    @property
    def words(self) -> list[str]:
        return [stem(part) for part in self.parts]

    @property
    def joined(self) -> str:
        return "".join(self.parts)[:_MAX_WORD_LENGTH]


def identifiers(text: str) -> list[Identifier]:
    return [Identifier(_split(name)) for name in _names_in(text)]


def fold(text: str) -> str:
    """Removes case and accents, and spells Latin letters such as ł and œ in ASCII. Other scripts stay."""
    return text.lower() if text.isascii() else _without_accents(text).casefold().translate(_LATIN)


class _Latin(dict[int, str]):
    """A table for `str.translate` that spells Latin letters in ASCII."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        spelt = anyascii(letter) if unicodedata.name(letter, "").startswith("LATIN ") else ""
        return self.setdefault(code, spelt.lower() if spelt.isalpha() else letter)


_LATIN = _Latin()


def _stem(word: str) -> str:
    """Makes an English singular and its plural one word, which is always a prefix of the plural."""
    if len(word) > 2 and word[-1] == "s" and word[-2] not in "su":
        word = word[:-1]
    if len(word) > 3 and word.endswith(_SILENT_E):
        return word[:-1]
    return word[:-1] + "i" if len(word) > 3 and word[-1] == "y" and word[-2] not in "aeou" else word


stem = lru_cache(maxsize=8_192)(_stem)


def text_words(texts: Iterable[str]) -> str:
    """The texts' words in order, then each identifier as one word, so that `orderid` finds `order_id`."""
    text = f" {_BETWEEN_VALUES} ".join(texts)
    tokens = (_NOISE.sub(" ", text) if "[" in text else text).split()
    return "".join(_combined(list(map(_tokens.__getitem__, tokens))))


def name_words(text: str) -> str:
    """A name's words, then each identifier's endings joined, so `hivedataset` finds `SampleHiveDataset`."""
    return "".join(_combined(list(map(_indexed_with_endings, _names_in(text)))))


class _Tokens(dict[str, tuple[str, str]]):
    """A cache of how runs of text between spaces are indexed. A hit costs no Python call."""

    def __missing__(self, token: str) -> tuple[str, str]:
        if _ASCII_IDENTIFIER.fullmatch(token):
            indexed = _indexed(token[:_MAX_CACHED_LENGTH])
        elif token == _BETWEEN_VALUES:
            indexed = GAP, ""
        else:
            indexed = _combined(list(map(_recent_indexed, _names_in(token))))
        if len(self) >= _CACHED_TOKENS:
            self.clear()
        if len(token) <= _MAX_CACHED_LENGTH:
            self[token] = indexed
        return indexed


_tokens = _Tokens()


def _names_in(text: str) -> list[str]:
    if ":" in text or "[" in text or "%" in text:
        text = _NOISE.sub(" ", text)
    names: list[str] = (
        _ASCII_IDENTIFIER.findall(text) if text.isascii() else _IDENTIFIER.findall(_without_accents(text))
    )
    if len(text) > _MAX_CACHED_LENGTH:  # bounds the keys of the caches
        return [name[:_MAX_CACHED_LENGTH] for name in names]
    return names


def _combined(indexed: list[tuple[str, str]]) -> tuple[str, str]:
    if len(indexed) == 1:
        return indexed[0]
    return " ".join(map(_words, indexed)), "".join(map(_joined, indexed))


def _indexed(name: str) -> tuple[str, str]:
    """An identifier's words, and itself as one word."""
    runs = _runs_in(name)
    words = " ".join(map(_words_of, runs))
    return words, GAP + _stem(fold("".join(runs))[:_MAX_WORD_LENGTH]) if " " in words else ""


_recent_indexed = lru_cache(maxsize=1_024)(_indexed)


@lru_cache(maxsize=1_024)
def _indexed_with_endings(name: str) -> tuple[str, str]:
    words, joined = _indexed(name)
    if words.count(" ") > 1:
        parts = _split(name)
        for start in range(max(1, len(parts) - _MAX_JOINED_ENDINGS), len(parts) - 1):
            joined += GAP + _stem("".join(parts[start:])[:_MAX_WORD_LENGTH])
    return words, joined


def _runs_in(name: str) -> list[str]:
    return name.replace("-", "_").split("_")


def _split(name: str) -> tuple[str, ...]:
    return sum(map(_parts_of, _runs_in(name)), ())


@lru_cache(maxsize=16_384)
def _words_of(run: str) -> str:
    return run[:_MAX_WORD_LENGTH] if run.isdigit() else " ".join(map(_stem, _parts_of(run)))


@lru_cache(maxsize=4_096)
def _parts_of(run: str) -> tuple[str, ...]:
    if run.isdigit():
        return (run[:_MAX_WORD_LENGTH],)
    shapes = run.translate(_ASCII_SHAPES) if run.isascii() else "".join(map(_shape, run))
    end = _hash_start(run, shapes)
    parts = [run[it.start() : it.end()] for it in _PART.finditer(shapes, 0, end)]
    # Folded after the split, since the case of a letter that becomes two would mislead it.
    return tuple([fold(part)[:_MAX_WORD_LENGTH] for part in (*parts, run[end:]) if part])


def _hash_start(run: str, shapes: str) -> int:
    """Where the hash that ends the run begins, or else the run's length.

    A hash stays one word: as single letters and digits it would match nearly anything. Digits and letters
    take turns in it, and it is hexadecimal or, unlike `FY24Q1Top10Region`, mostly stray letters.
    """
    if not _ALTERNATING.search(shapes):
        return len(run)
    if hexadecimal := _HEX_ENDING.search(run):
        return hexadecimal.start()
    lengths = [len(part) for part in _PART.findall(shapes) if part[0] != "d"]
    # The longer its longest word, the more stray letters a name may have.
    is_random = sum(length <= 2 for length in lengths) > max(lengths) + 1
    return 0 if is_random and len(run) >= _MIN_RANDOM_LENGTH else len(run)


@lru_cache(maxsize=4_096)
def _shape(character: str) -> str:
    if character.isdigit():
        return "d"
    if character.isupper():
        return "U"
    if "\u2e80" <= character <= "\u9fff" or "\u0e00" <= character <= "\u0eff":  # written without spaces
        return "x"
    return "s" if character == "s" else "l"


_ASCII_SHAPES = {code: _shape(chr(code)) for code in range(128)}


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))

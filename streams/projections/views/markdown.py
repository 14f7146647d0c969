"""Renders Markdown as a tree of elements. The web page builds those one by one, and never parses HTML."""

import re
from collections.abc import Sequence
from html import escape
from html.parser import HTMLParser
from typing import Any, TypeAlias

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token

# Text, or an element: its tag, its attributes and its children.
Content: TypeAlias = "str | tuple[str, dict[str, str | None], list[Content]]"

MAX_CHARACTERS = 50_000
_MAX_DEPTH = 40
_EMPTY_TAGS = {"br", "hr"}
_TAGS = _EMPTY_TAGS | {
    *("p", "div", "span", "blockquote", "pre", "code", "a", "b", "i", "u", "s", "em", "strong", "del"),
    *("sub", "sup", "ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"),
    *("h1", "h2", "h3", "h4", "h5", "h6"),
}
_OTHER_TAG = re.compile(rf"<(?!/?(?:{'|'.join(sorted(_TAGS))})[\s/>]|!--)", re.IGNORECASE)
_SANITISER = nh3.Cleaner(
    tags=_TAGS,
    attributes={"a": {"href"}, "ol": {"start"}, "*": set()},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
)


def rendered(text: str) -> list[Content]:
    """Text that is too long, too deeply nested or mostly empty cells stays as it is."""
    lines = text.splitlines()
    most_cells = len(lines) * max((line.count("|") for line in lines), default=0)
    if len(text) > MAX_CHARACTERS or most_cells > len(text):
        return [text]
    tree = _Tree()
    tree.feed(_SANITISER.clean(_MARKDOWN.render(text)))
    tree.close()
    return [text] if tree.depth > _MAX_DEPTH else tree.open[0]


def _html(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    """The sanitiser would drop an unknown tag, which in a description is seldom one: `array<string>`."""
    return _OTHER_TAG.sub("&lt;", tokens[at].content)


def _image(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    """An image becomes a link, since the page asks no other host for anything."""
    address = escape(str(tokens[at].attrs["src"]))
    return f'<a href="{address}">{escape(tokens[at].content) or address}</a>'


# A long address that is referred to many times would multiply the text's size.
_MARKDOWN = MarkdownIt("gfm-like", {"breaks": True}).disable("reference")
# Without this a table's name, such as `shop.sales.info`, would be taken for a host's.
_MARKDOWN.linkify.set({"fuzzy_link": False})  # type: ignore[union-attr]
for _rule, _render in {"html_inline": _html, "html_block": _html, "image": _image}.items():
    _MARKDOWN.add_render_rule(_rule, _render)


class _Tree(HTMLParser):
    """Reads the sanitiser's output, in which every element is closed."""

    def __init__(self) -> None:
        super().__init__()
        self.open: list[list[Content]] = [[]]
        self.depth = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        children: list[Content] = []
        self.open[-1].append((tag, dict(attrs), children))
        if tag not in _EMPTY_TAGS:
            self.open.append(children)
            self.depth = max(self.depth, len(self.open))

    def handle_endtag(self, tag: str) -> None:
        self.open.pop()

    def handle_data(self, data: str) -> None:
        self.open[-1].append(data)

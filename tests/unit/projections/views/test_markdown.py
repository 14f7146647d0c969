import pytest

from streams.projections.views.markdown import MAX_CHARACTERS, rendered


def elements(tree):
    for each in tree:
        if not isinstance(each, str):
            yield each[:2]
            yield from elements(each[2])


def text_of(tree):
    return "".join(each if isinstance(each, str) else text_of(each[2]) for each in tree)


def tags(text):
    return [tag for tag, _ in elements(rendered(text))]


def links(text):
    return [attributes["href"] for _, attributes in elements(rendered(text)) if "href" in attributes]


def test_markdown_and_the_html_of_other_editors_become_elements():
    assert tags("# Orders\n\n- **one** `id`\n\n| a |\n|---|\n| 1 |") == [
        *("h1", "ul", "li", "strong", "code"),
        *("table", "thead", "tr", "th", "tbody", "tr", "td"),
    ]
    assert tags("<p>One<br>two <b>three</b></p>") == ["p", "br", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "array<string> or map<int,struct<a:int>>",
        "<none>",
        "order_line_id < 5 & a > b",
        "<script>window.ran = true</script>",
        '<img src="x" onerror="window.ran = true">',
        "<svg onload=alert(1)><style>*{display:none}</style>",
        "shop.sales.info",
    ],
)
def test_what_is_no_known_markup_stays_text(text):
    assert text_of(rendered(text)).strip() == text
    assert set(tags(text)) <= {"p"}


def test_addresses_and_images_are_links():
    text = "See https://example.com/a?b=1&c=2, [mail](mailto:data@example.com) and "
    text += "![plan](https://example.com/p.png)"
    assert links(text) == [
        "https://example.com/a?b=1&c=2",
        "mailto:data@example.com",
        "https://example.com/p.png",
    ]


@pytest.mark.parametrize(
    "address",
    ["javascript:alert(1)", "JaVa&#x09;Script:alert(1)", "data:text/html,x", "#/pipeline", "//host"],
)
def test_only_web_and_mail_addresses_are_kept(address):
    assert links(f'[a]({address}) <a href="{address}">b</a> ![c]({address})') == []


def test_no_attribute_that_runs_or_styles_is_kept():
    found = elements(rendered('<div onclick="x()" style="position:fixed" id="find" title="t">a</div>'))
    assert list(found) == [("div", {})]


def test_an_address_is_not_repeated_for_each_reference_to_it():
    assert links("[a]: https://example.com\n\n[a] [a]") == ["https://example.com"]


@pytest.mark.parametrize(
    "text",
    ["*a* " * MAX_CHARACTERS, "<div>" * 500 + "a", "|a" * 99 + "\n" + "|-" * 99 + "\na" * 99],
    ids=["long", "deep", "empty cells"],
)
def test_text_past_a_limit_is_not_rendered(text):
    assert rendered(text) == [text]

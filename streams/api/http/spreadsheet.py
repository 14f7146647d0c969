"""Writes CSV, escaped so that no spreadsheet runs a cell as a formula."""

import csv
import io
import re
from collections.abc import Iterable

# Where the list separator is a semicolon or a tab, a cell can also begin inside one of ours.
_FORMULA = re.compile(r'(\A|[;\t\r\n])(?=[^\S\t\r\n]*"?[=+\-@＝＋－＠])|\A(?=\s)')


def safe_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    cells = ([_FORMULA.sub(r"\1'", "" if cell is None else str(cell)) for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(cells)
    # Without the byte order mark, Excel reads UTF-8 as the system's code page.
    return text.getvalue().encode("utf-8-sig")

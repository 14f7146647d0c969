import csv
import io

import pytest

from streams.api.http.spreadsheet import safe_csv


def cell_of(text):
    return next(csv.reader(io.StringIO(safe_csv([[text]]).decode("utf-8-sig"), newline="")))[0]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "＝1", "\tx"])
def test_a_cell_that_could_start_a_formula_is_marked_as_text(text):
    assert cell_of(text) == f"'{text}"


def test_a_formula_after_another_locales_separator_is_marked_too():
    assert cell_of("a;=1\n@b") == "a;'=1\n'@b"


@pytest.mark.parametrize("text", ["", "a-b", 'say "x", y', "größe=1"])
def test_an_ordinary_cell_is_unchanged(text):
    assert cell_of(text) == text

"""What import-linter cannot see."""

import ast
import re
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "streams"
SQL = re.compile(
    r"^\W*(select\b.*\bfrom\b|insert into|update \w+ set|delete from|"
    r"(create|drop|alter) (table|database|index))",
    re.IGNORECASE | re.DOTALL,
)


def holds_sql(file):
    if file.suffix != ".py":
        return file.suffix == ".sql"
    texts = (it.value for it in ast.walk(ast.parse(file.read_text())) if isinstance(it, ast.Constant))
    return any(isinstance(text, str) and SQL.match(text) for text in texts)


def test_only_the_storage_adapters_hold_sql():
    folders = {file.relative_to(SOURCE).parts[:2] for file in SOURCE.rglob("*") if holds_sql(file)}
    assert folders == {("storage", it) for it in ("sql", "postgres", "mysql")}

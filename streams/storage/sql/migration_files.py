"""The migrations that this release has, and what each says of itself. CONTRIBUTING.md has their rules."""

import re
from importlib import resources
from typing import NamedTuple

# In the order in which they run. A migration is recorded as `folder/file`, so neither may be renamed.
FOLDERS = ("store", "graph", "search")

_HEADER = re.compile(r"-- compatible with: (\S+)\n")


class Migration(NamedTuple):
    name: str
    sql: str

    @property
    def compatible_with(self) -> str:
        """The migration that a program must have to run after this one. With no header, this one itself."""
        header = _HEADER.match(self.sql)
        return header[1] if header else self.name

    @property
    def needs_a_stop(self) -> bool:
        return self.compatible_with == self.name


def read_migrations(package: str) -> list[Migration]:
    """Reads those of one database's package."""
    root = resources.files(package) / "migrations"
    return [
        Migration(f"{folder}/{file.name}", file.read_text("utf-8"))
        for folder in FOLDERS
        for file in sorted((root / folder).iterdir(), key=lambda file: file.name)
        if file.name.endswith(".sql")
    ]

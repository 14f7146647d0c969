"""The sample catalogue of `streams up --demo`."""

import json
from pathlib import Path

from streams.local.demo.aspects import Record
from streams.local.demo.shop import DAILY_REVENUE, EVERYTHING

# The dataset with the most to show, upstream and down.
SHOWCASE = DAILY_REVENUE.urn


def records() -> list[Record]:
    """Proposals as a DataHub file holds them. They never vary, so loading them again changes nothing."""
    return [record for entity in EVERYTHING for record in entity.records()]


def write(path: Path) -> None:
    path.write_text(json.dumps(records(), indent=2), encoding="utf-8")

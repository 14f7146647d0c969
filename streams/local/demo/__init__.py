"""The sample catalogue of `streams up --demo`."""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from streams.local.demo import activity, story
from streams.local.demo.aspects import Record
from streams.local.demo.shop import DAILY_REVENUE, EVERYTHING, OVERVIEW

# The dataset with the most to show, upstream and down.
SHOWCASE = DAILY_REVENUE.urn
# What the story leaves wrong.
DASHBOARD = OVERVIEW.urn


def records() -> list[Record]:
    """The catalogue before its story, as a DataHub file holds proposals."""
    return [record for entity in EVERYTHING for record in entity.records()]


def loads(exists: Callable[[str], bool]) -> Iterator[list[Record]]:
    """Gives the catalogue and its story. Ask for each load only once the one before it is stored.

    The story happens once, at the first loading, so a later one changes nothing.
    """
    if exists(story.TEST):
        yield list({(it["entityUrn"], it["aspectName"]): it for it in [*records(), *story.rename()]}.values())
    else:
        yield [*records(), *story.rename(), *story.good_nights(_now()), *activity.records(_now())]
    if not exists(story.FAILED_RUN):
        yield list(story.bad_night(_now()))


def write(path: Path, load: list[Record] | None = None) -> None:
    path.write_text(json.dumps(load or records(), indent=2), encoding="utf-8")


def _now() -> int:
    return time.time_ns() // 1_000_000

"""The folders that entities' browse paths make."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Folder:
    name: str
    count: int  # the paths that lead into it, at any depth
    has_folders: bool


@dataclass(frozen=True)
class Folders:
    """What lies directly below one path."""

    folders: Sequence[Folder]
    entities: int  # in all of them, at any depth


def folders_of(paths: Mapping[str, int], separator: str) -> list[Folder]:
    """Groups counted relative paths by their first part. The largest folder comes first."""
    counts: Counter[str] = Counter()
    deeper = set()
    for path, count in paths.items():
        name, _, rest = path.partition(separator)
        if name:
            counts[name] += count
        if rest:
            deeper.add(name)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [Folder(name, count, name in deeper) for name, count in ranked]

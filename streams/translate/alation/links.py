"""The links that paths state: each object of a segment feeds every object of the next."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from streams.model.alation import Path, PathObject
from streams.translate.alation.keys import Data, Sources, data_of


@dataclass
class JobLinks:
    inputs: set[Data] = field(default_factory=set)
    outputs: set[Data] = field(default_factory=set)
    after: set[str] = field(default_factory=set)  # the keys of dataflows
    columns: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


@dataclass
class Links:
    # By the dataflow's key.
    jobs: defaultdict[str, JobLinks] = field(default_factory=lambda: defaultdict(JobLinks))
    # Source and target of each link that passes through no dataflow, by the target's dataset.
    direct: defaultdict[str, set[tuple[Data, Data]]] = field(default_factory=lambda: defaultdict(set))
    data: set[Data] = field(default_factory=set)


def links_of(paths: Iterable[Path], sources: Sources) -> Links:
    links = Links()
    for path in paths:
        _add_path(links, [_split(segment, sources) for segment in path])
    return links


def _split(segment: list[PathObject], sources: Sources) -> tuple[list[Data], list[str]]:
    data = [data_of(item, sources) for item in segment if not item.is_dataflow]
    return data, [item.key.lower() for item in segment if item.is_dataflow]


def _add_path(links: Links, segments: list[tuple[list[Data], list[str]]]) -> None:
    # The columns that reach the dataflows of the earlier segment, through any chain of dataflows.
    feeding: set[str] = set()
    for (sources, earlier), (targets, later) in pairwise(segments):
        links.data.update(sources, targets)
        for target in targets if sources else ():
            links.direct[target.dataset].update((source, target) for source in sources)
        for job in (links.jobs[key] for key in earlier):
            job.outputs.update(targets)
            for column in columns_of(targets) if feeding else ():
                job.columns[column] |= feeding
        for key in later:
            links.jobs[key].inputs.update(sources)
            links.jobs[key].after.update(set(earlier) - {key})
        feeding = columns_of(sources) | (feeding if earlier else set())


def columns_of(data: Iterable[Data]) -> set[str]:
    return {each.column for each in data if each.column}

"""OpenLineage's translation without a store."""

import itertools
import json
from collections import defaultdict
from functools import cache

from streams.model.metamodel.loading import load_model
from streams.model.pipeline.records import ChangeType
from streams.model.urns.identity import identify
from streams.model.validation.validator import validate
from streams.translate.openlineage.events import parse_event
from streams.translate.openlineage.names import Options
from streams.translate.openlineage.reports import report
from streams.translate.openlineage.state import StateCache
from streams.translate.openlineage.translator import translate
from tests.support.openlineage import (
    job_urn,
    lineage_in,
    run_urn,
)

JOB = job_urn("app.load")
RUN = run_urn("r1")
the_model = cache(load_model)


class Replay:
    """The last value proposed for each aspect. State is stored and read again between events."""

    def __init__(self, events, **options):
        self.options = Options(**options)
        self.states, self.patches = {}, []
        self.aspects, self.points = defaultdict(dict), defaultdict(list)
        self.proposals = [proposal for each in events for proposal in self.send(each)]

    def send(self, each):
        memory = StateCache(lambda keys: {key: self.states[key] for key in keys if key in self.states})
        result = translate(report(parse_event(json.dumps(each).encode()), self.options), memory, self.options)
        self.states |= memory.changed()
        for point in result.retracted:
            self.points[point.urn].remove(json.loads(point.payload))
        for proposal in result.proposals:
            value = json.loads(proposal.payload or "null")
            if proposal.change_type is ChangeType.DELETE:
                self.aspects[proposal.urn].pop(proposal.aspect, None)
            elif proposal.change_type is ChangeType.PATCH:
                self.patches += [(proposal.urn, step["op"], step["path"]) for step in value]
            elif "timestampMillis" in value:
                self.points[proposal.urn].append(value)
            else:
                self.aspects[proposal.urn][proposal.aspect] = value
        return result.proposals

    def lineage(self, job=JOB):
        return lineage_in(self.aspects[job])

    def tables(self, job=JOB):
        return [
            sorted(urn.split(",")[1] for urn in self.lineage(job)[side]) for side in ("inputs", "outputs")
        ]

    def removed(self):
        statuses = {urn: each.get("status", {}) for urn, each in self.aspects.items()}
        return sorted(urn.split(",")[1] for urn, status in statuses.items() if status.get("removed"))

    def result(self, run=RUN):
        latest = max(self.points[run], key=lambda point: point["timestampMillis"])
        return latest.get("result", {}).get("nativeResultType")

    def jobs_and_runs(self):
        points = {urn: sorted(each, key=str) for urn, each in self.points.items() if each}
        return {
            urn: each for urn, each in self.aspects.items() if not urn.startswith("urn:li:dataset:")
        }, points

    def check_valid(self):
        for proposal in self.proposals:
            _, entity = identify(the_model(), proposal.urn)
            if proposal.change_type is ChangeType.UPSERT:
                checked = validate(the_model(), entity.aspect(proposal.aspect), json.loads(proposal.payload))
                assert checked.unknown_fields == 0
        return self


def every_order(*events, **options):
    return [Replay(order, **options) for order in itertools.permutations(events)]

"""Files to plan, and a plan's findings in short."""

import orjson

from streams.model.pipeline.records import propose
from streams.model.privileges import ANYONE
from streams.model.queries.plan import SentFile
from streams.service.auth.guarded_services import GuardedServices
from streams.translate.datahub.proposals import json_of_proposal


def lines(*changes):
    """JSON Lines. Each change is a proposal, or the arguments of `propose`."""
    proposals = (propose(*each) if isinstance(each, tuple) else each for each in changes)
    return b"".join(orjson.dumps(json_of_proposal(each)) + b"\n" for each in proposals)


def planned(backend, *changes, caller=ANYONE):
    return GuardedServices(backend, caller).plan([SentFile("changes.jsonl", lines(*changes))])


def broken(plan):
    """For each finding's kind, URN and columns, how certainly each dependant breaks."""
    return {
        (found.kind, found.asset.urn, *found.columns): {it.asset.urn: it.certainty for it in found.affected}
        for found in plan.findings
    }

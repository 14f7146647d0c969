"""A client that writes, edits and deletes over HTTP, and its account of the replies.

It makes one call at a time, on the entities that the producers write to. Nothing here uses the product.
"""

import math
import random
import time
from collections import deque
from dataclasses import dataclass

import httpx

from tests.faults.load import EDITS, KEY, LINEAGE, PROPERTIES, STATUS, proposal_of, table

# What a reply says of a call. After a 503, or with no reply, the call may have taken effect or not.
DONE, NO_EFFECT, UNKNOWN = "done", "no effect", "unknown"

_KINDS = {
    ("UPSERT", PROPERTIES): 3,
    ("PATCH", PROPERTIES): 3,
    ("UPSERT", LINEAGE): 2,
    ("PATCH", LINEAGE): 2,
    ("edit", EDITS): 5,
    ("soft delete", STATUS): 1,
    ("reinstate", STATUS): 1,
    ("DELETE", LINEAGE): 1,
    ("DELETE", KEY): 2,
}
_EDIT = "mutation($input: DescriptionUpdateInput!) { updateDescription(input: $input) }"


@dataclass(slots=True)
class Call:
    mark: str
    urn: str
    kind: str
    aspect: str
    # In microseconds, as revisions are.
    sent_at: int = 0
    answered_at: float = math.inf
    # One of the three above, or else a reply that no good call should get.
    outcome: str = UNKNOWN
    # Set where a restore may have taken it: its change may not have left the outbox.
    at_risk: bool = False


def now():
    return time.time_ns() // 1000


class Caller:
    def __init__(self, http, load, *, seed):
        self.calls = []
        self._http, self._random, self._load = http, random.Random(seed), load
        self._written = deque(maxlen=20)
        self._ever_removed, self._removed = set(), []
        self._deletes_in_doubt = set()

    def call_until(self, stopping, pause):
        while not stopping.wait(pause):
            self.call()

    def call(self):
        kind, aspect = self._random.choices(list(_KINDS), list(_KINDS.values()))[0]
        if not (urn := self._target(kind)):
            return self.call()
        call = Call(f"c{len(self.calls)}", urn, kind, aspect, now())
        self.calls.append(call)
        call.outcome = self._send(call)
        if call.outcome != UNKNOWN:
            call.answered_at = now()
        self._remember(call)
        return call.outcome

    def note_restore(self, relayed_until, stopped_at):
        """Marks the calls that the database may have committed, and not relayed, before it was stopped."""
        for call in list(self.calls):
            call.at_risk |= call.answered_at >= relayed_until and call.sent_at <= stopped_at

    def _target(self, kind):
        """Chooses so that a write is always a change, and a logged delete can be traced to its call."""
        if kind in ("UPSERT", "PATCH"):
            return table(f"t{self._load.choose_entity(self._random)}")
        if kind == "reinstate":
            return self._removed.pop(0) if len(self._removed) > 2 else None
        unfit = {"soft delete": self._ever_removed, "DELETE": self._deletes_in_doubt}.get(kind, ())
        fit = [urn for urn in self._written if urn not in unfit]
        return self._random.choice(fit) if fit else None

    def _remember(self, call):
        if call.kind == "soft delete":
            self._ever_removed.add(call.urn)
            if call.outcome == DONE:
                self._removed.append(call.urn)
        elif call.kind == "DELETE" and call.outcome == UNKNOWN:
            self._deletes_in_doubt.add(call.urn)
        elif call.kind in ("UPSERT", "PATCH") and call.outcome == DONE:
            self._written.append(call.urn)

    def _send(self, call):
        path, body = _request(call)
        try:
            reply = self._http.post(path, json=body)
        except httpx.TransportError:
            return UNKNOWN
        if reply.status_code == 503:
            return UNKNOWN
        if reply.status_code == 200:
            answer = reply.json()
            if "errors" not in answer:
                return NO_EFFECT if call.kind == "DELETE" and not answer["value"]["rows"] else DONE
            if "does not exist" in answer["errors"][0]["message"]:  # the entity has been erased
                return NO_EFFECT
        return f"{reply.status_code} {reply.text}"


def _request(call):
    if call.kind == "edit":
        edit = {"resourceUrn": call.urn, "description": call.mark}
        return "/api/graphql", {"query": _EDIT, "variables": {"input": edit}}
    if call.kind == "DELETE":
        aspect = {} if call.aspect == KEY else {"aspectName": call.aspect}
        return "/entities?action=delete", {"urn": call.urn, **aspect}
    return "/aspects?action=ingestProposal", {"proposal": proposal_of(call), "async": "false"}

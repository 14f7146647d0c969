"""Small synchronous writes that queue together. The lane has one slot, which a blocked write holds."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import httpx
import pytest

from streams.api.http import group_commit
from streams.api.http.lanes import Lane
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.backend import Backend
from streams.service.read.entities import read_aspect
from streams.service.write.outbox_relay import relay_once
from tests.support.databases import waiting_for_locks
from tests.support.graphql import served
from tests.support.http import ingest, restli_proposal
from tests.support.samples import dataset, unique
from tests.support.stack import eventually, namespace

PROPERTIES = "datasetProperties"


class Site:
    def __init__(self, backend, http, threads):
        self.backend, self.http, self._threads = backend, http, threads
        self.queued = []
        self.admin = self.token("admin", "admin")

    def token(self, actor, *privileges):
        return {"Token": create_token(self.backend, unique(), actor, parse_grants(privileges))[1]}

    def send(self, *proposals, token=None):
        """Returns the future of a reply, once the write is in its lane."""
        before = len(self.queued)
        reply = self._threads.submit(ingest, self.http, *proposals, headers=token or self.admin)
        eventually(lambda: len(self.queued) > before)
        return reply

    @contextmanager
    def locked(self, urn):
        with self.backend.storage.unit_of_work() as work:
            work.entities.lock([urn])
            yield

    @contextmanager
    def lane_held(self):
        with self.locked(urn := dataset(unique())):
            first = self.send(named(urn, "first"))
            yield
        assert first.result().status_code == 200

    def stored(self, urn):
        return read_aspect(self.backend, urn, PROPERTIES)

    def waiting_statements(self):
        return waiting_for_locks(self.backend)


@pytest.fixture(scope="module")
def served_site(services):
    with namespace(services, api_tokens=True, group_timeout_seconds=600) as backend:
        own = Backend(backend.settings.model_copy(update={"database_connections": 4}))
        with (
            closing(own),
            served(own) as url,
            httpx.Client(base_url=url, timeout=120) as http,
            ThreadPoolExecutor(16) as threads,
        ):
            yield Site(backend, http, threads)


@pytest.fixture
def site(served_site, monkeypatch):
    def join(lane, ticket, join=Lane.join):
        join(lane, ticket)
        if hasattr(ticket, "part"):
            served_site.queued.append(ticket)

    monkeypatch.setattr(Lane, "join", join)
    monkeypatch.setattr(group_commit, "QUICK_SECONDS", 600)
    return served_site


def named(urn, name, **fields):
    return restli_proposal(urn, PROPERTIES, {"name": name}, **fields)


def statuses(replies):
    return [it.result().status_code for it in replies]


def test_they_share_a_transaction_and_each_keeps_its_actor_and_its_trace(site):
    urns = {actor: dataset(unique()) for actor in ("ann", "bob", "cy")}
    tokens = {actor: site.token(actor, "write") for actor in urns}
    relay_once(site.backend)
    with site.lane_held():
        replies = {actor: site.send(named(urn, actor), token=tokens[actor]) for actor, urn in urns.items()}

    assert statuses(replies.values()) == [200] * 3
    assert relay_once(site.backend) == 2  # the first write's row, and the group's
    for actor, urn in urns.items():
        stored, trace_id = site.stored(urn), replies[actor].result().headers["traceparent"].split("-")[1]
        assert (stored.value()["name"], stored.actor) == (actor, f"urn:li:corpuser:{actor}")
        assert stored.submission == trace_id


def test_one_that_is_refused_stores_nothing_and_fails_no_other(site):
    good, contested, half = (dataset(unique()) for _ in range(3))
    with site.lane_held():
        replies = [
            site.send(named(good, "good")),
            site.send(named(contested, "won", change_type="CREATE")),
            site.send(named(half, "half"), named(contested, "lost", change_type="CREATE")),
        ]

    assert statuses(replies) == [200, 200, 422]
    assert (site.stored(good).version, site.stored(contested).value()["name"]) == (1, "won")
    assert site.stored(half) is None


def test_none_is_stored_on_the_strength_of_anothers_token(site):
    allowed, forbidden = dataset(unique("sales.")), dataset(unique("hr."))
    sales = site.token("sales", "write=urn:li:dataset:*,sales.*")
    with site.lane_held():
        replies = [site.send(named(allowed, "a")), site.send(named(forbidden, "b"), token=sales)]

    assert (statuses(replies), site.stored(forbidden)) == ([200, 403], None)


def test_one_that_waits_for_a_lock_does_not_keep_the_others_waiting(site, monkeypatch):
    monkeypatch.setattr(group_commit, "QUICK_SECONDS", 0.2)
    free, locked = dataset(unique()), dataset(unique())
    with site.locked(locked):
        with site.lane_held():
            replies = [site.send(named(free, "a")), site.send(named(locked, "b"))]
        assert replies[0].result().status_code == 200
    assert statuses(replies) == [200, 200]
    assert (site.stored(free).version, site.stored(locked).version) == (1, 1)


def test_one_whose_client_leaves_is_absent_and_the_others_are_stored(site):
    stays, leaves, address = dataset(unique()), dataset(unique()), urlsplit(str(site.http.base_url))
    body = json.dumps({"proposals": [named(leaves, "b")]})
    headers = f"Host: localhost\r\nToken: {site.admin['Token']}\r\nContent-Length: {len(body)}"
    with site.locked(leaves), socket.create_connection((address.hostname, address.port)) as client:
        with site.lane_held():
            reply = site.send(named(stays, "a"))
            client.sendall(f"POST /aspects?action=ingestProposalBatch HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            count = len(site.queued)
            client.sendall(body.encode())
            eventually(lambda: len(site.queued) > count)
        eventually(lambda: site.queued[-1].group and site.waiting_statements())
        client.close()
        assert reply.result().status_code == 200
        eventually(lambda: not site.waiting_statements())
    assert (site.stored(stays).version, site.stored(leaves)) == (1, None)

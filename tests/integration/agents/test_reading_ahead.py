"""The writer decodes a batch during the one before it."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from streams.agents.consumer import Fetched, Stretch
from streams.agents.dispatcher import Dispatcher
from streams.agents.health import Health
from streams.agents.runner import Runner
from streams.errors import Unavailable
from streams.model.pipeline.records import Origin, propose
from streams.service.pipeline.roles import ROLES
from streams.service.write import writer_role
from streams.service.write.submit import new_submission_id, receipt_of
from tests.support.kafka import submit
from tests.support.samples import dataset, unique
from tests.support.stack import next_fetch


@pytest.mark.parametrize("outages", [0, 1])
def test_a_batch_is_decoded_once_or_again_after_an_outage(backend, monkeypatch, outages):
    submission, calls, read = new_submission_id(), [], writer_role.read
    proposals = [propose(dataset(unique()), "status", {"removed": value}) for value in (False, "no", True)]
    submit(backend, proposals, Origin(submission=submission))

    def read_unless_down(*arguments):
        calls.append(arguments)
        if len(calls) <= outages:
            raise Unavailable("the schema registry", "it is down")
        return read(*arguments)

    monkeypatch.setattr(writer_role, "read", read_unless_down)
    dispatcher = Dispatcher(backend, ROLES["writer"], Runner(Health("writer", 60), threading.Event()))
    spans = next_fetch(backend, "writer").spans
    fetched = Fetched({(it.topic, it.partition): Stretch(it.start, it.end, it.records) for it in spans})

    dispatcher.read_ahead(fetched)
    asyncio.run(dispatcher.on_fetch(SimpleNamespace(show_progress=lambda offsets: None), fetched))

    receipt = receipt_of(backend, submission)
    assert (receipt.applied, receipt.failed, len(calls)) == (2, 1, 1 + outages)

"""Publishes the proposals of a load, and waits for their outcomes."""

import time
from collections.abc import Callable
from itertools import chain, islice

from streams.errors import StreamsError, Unavailable
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import origin_headers
from streams.model.pipeline.records import Origin, Proposal
from streams.service.backend import Backend
from streams.service.files.load import Load
from streams.service.pipeline.progress import WaitTimedOut, wait_until_idle
from streams.service.pipeline.roles import ROLES
from streams.service.write.submit import new_submission_id, position_header, proposal_message, receipt_of

# Kafka confirms this many at a time. The producer's own queue bounds their bytes.
_BATCH_MESSAGES = 20_000
_POLL_SECONDS = 0.1
_WORKER_SILENT_SECONDS = 15


def publish_load(backend: Backend, load: Load) -> str:
    """Publishes every proposal, and returns the submission's id. The writers validate the aspects."""
    submission = new_submission_id()
    headers = origin_headers(Origin(submission=submission))

    def message_of(proposal: Proposal, position: str) -> Message:
        return proposal_message(backend, proposal, [*headers, position_header(position)])

    backend.admin.describe([backend.topics.proposals])  # a missing topic is named now, and not waited for
    messages = load.read(backend.model, backend.settings, message_of, "published")
    confirmed = 0
    try:
        for first in messages:
            backend.publisher.publish(chain([first], islice(messages, _BATCH_MESSAGES - 1)))
            confirmed = load.proposals
    except Unavailable as outage:
        raise StreamsError(
            f"{outage}. The load stopped after about {confirmed:,} proposals, under the id {submission}; "
            "run it again, or roll that id back"
        ) from None
    return submission


def wait_for_outcomes(
    backend: Backend,
    submission: str,
    proposals: int,
    timeout: float | None,
    on_progress: Callable[[int], None],
) -> None:
    """Waits for every outcome. It gives up only when `timeout` seconds pass with no new one."""
    done, progressed_at = 0, time.monotonic()
    while done < proposals:
        time.sleep(_POLL_SECONDS)
        try:
            latest, hint = receipt_of(backend, submission).total, "is a writer running? See `streams status`"
        except Unavailable as outage:
            latest, hint = done, str(outage)
        if latest > done:
            done, progressed_at = latest, time.monotonic()
            on_progress(done)
        elif timeout and time.monotonic() - progressed_at > timeout:
            raise WaitTimedOut(
                f"Kafka has all {proposals:,} proposals under the id {submission}, but "
                f"{proposals - done:,} have no outcome and none came for {timeout:g} s; {hint}"
            )


def wait_for_roles(backend: Backend, timeout: float | None) -> None:
    """Waits for the writers, and for each other role that has a worker: a deployment may lack one."""
    workers = backend.storage.run(lambda work: work.workers.live(_WORKER_SILENT_SECONDS))
    wait_until_idle(backend, timeout, {"writer", *(worker.role for worker in workers)} & ROLES.keys())

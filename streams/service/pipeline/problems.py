"""What `streams status` reports as wrong: each problem with its cause and its cure."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from streams.model.pipeline.rewrites import Loop
from streams.model.text import visible
from streams.storage.ports.journal import JournalState
from streams.storage.ports.offsets import LostRange
from streams.storage.ports.pipeline import Hold, WorkerReport
from streams.storage.ports.tokens import Token

# A worker says this of itself for a moment at each start and rebalance.
_JOINING = "joining the consumer group"
_NAMED_LOOPS = 10
_AFTER_A_LOSS = (
    "Have producers send again what no writer had read, and run `streams verify --repair`."
    " Then run `streams status --acknowledge`."
)


class Problem(Struct, frozen=True):
    """Something that needs a person. Both fields are whole sentences."""

    cause: str
    cure: str


def of_workers(roles: Iterable[str], workers: Collection[WorkerReport]) -> Iterator[Problem]:
    """Finds the roles that have no worker, and the workers that cannot work."""
    for role in roles:
        if not any(it.role == role for it in workers):
            yield Problem(
                f"No worker is running for the {role} role, so its records wait in Kafka.",
                f"Start one with `streams worker {role}`. If it is off on purpose, name it in"
                " STREAMS_UNUSED_ROLES.",
            )
    for it in workers:
        if it.problem not in (None, _JOINING):
            yield Problem(
                f"The {it.role} worker on {it.host} with pid {it.pid} is not working: {it.problem}.",
                "Read its log, and run `streams doctor`.",
            )


def of_holds(holds: Sequence[Hold]) -> Iterator[Problem]:
    """Reports each topic for which the outbox holds messages back, by its oldest hold."""
    counts = Counter(it.topic for it in holds)
    for it in {it.topic: it for it in reversed(holds)}.values():
        held = "all messages for a topic"
        if not it.is_topic_wide:
            others = f" and {counts[it.topic] - 1:,} more" if counts[it.topic] > 1 else ""
            held = f"the messages of {(it.key or b'no entity').decode(errors='replace')[:600]}{others}"
        yield Problem(
            f"The outbox holds back {held}, because {it.cause}.",
            f"{it.cure[0].upper()}{it.cure[1:]}. A writer then sends them unaided, in order.",
        )


def of_loops(loops: Sequence[Loop]) -> Iterator[Problem]:
    """Reports the first few loops each by itself, and counts the others."""
    cure = (
        "Let one producer write it, or have each send a patch; have an action pass over its own changes."
        " `streams history` shows the values."
    )
    for it in loops[:_NAMED_LOOPS]:
        rate = f"{it.per_minute:,.{0 if it.per_minute >= 10 else 1}f} times a minute"
        cause = f"{it.aspect} of {it.urn} is being rewritten in a loop, {rate}, by {' and '.join(it.writers)}"
        yield Problem(visible(f"The aspect {cause}."), cure)
    if others := Counter(it.aspect for it in loops[_NAMED_LOOPS:]):
        counts = ", ".join(f"{count} of {aspect}" for aspect, count in others.most_common())
        yield Problem(f"There are more such loops: at least {counts}.", cure)


def of_outage(outage: Exception) -> Problem:
    return Problem(f"{outage}.", "Run `streams doctor`.")


def of_topics(missing: Iterable[str], recreated: Iterable[str]) -> Iterator[Problem]:
    for topic in missing:
        yield Problem(f"The topic {topic} does not exist.", "Run `streams migrate`, which creates it.")
    for topic in recreated:
        yield Problem(
            f"The topic {topic} was deleted and made again, so what was unread in it is lost.", _AFTER_A_LOSS
        )


def of_journal(state: JournalState, tokens: Iterable[Token]) -> Iterator[Problem]:
    if not state.is_current:
        yield Problem(
            f"Writes wait until the database has been rolled forward. It is at offset {state.position} of"
            " the journal.",
            "Any worker does this while Kafka is there; so does `streams roll-forward`.",
        )
    if state.gap:
        yield Problem(
            state.gap,
            "Make them again, run `streams verify --repair`, and make a new backup. Then run"
            " `streams status --acknowledge`.",
        )
    if suspended := [it.name for it in tokens if it.is_suspended]:
        yield Problem(
            f"These tokens are suspended, as Kafka cannot say if they were revoked: {', '.join(suspended)}.",
            "Run `streams token confirm` or `streams token revoke` on each.",
        )


def of_lost_ranges(ranges: Iterable[LostRange]) -> Iterator[Problem]:
    for it in ranges:
        offsets = f"offsets {it.first_offset} to {it.last_offset} of {it.topic}:{it.partition}"
        yield Problem(f"Lost: Kafka no longer has {offsets} (group {it.group}).", _AFTER_A_LOSS)

"""The mode in which we read a live DataHub's input topics and registry, and write nothing of its own."""

from dataclasses import asdict

from streams.config import Settings
from streams.errors import Fatal
from streams.kafka.topics import Topics
from streams.service.backend import Backend

_FOLLOWED_KINDS = ("proposals", "snapshots")
_DATAHUBS_KINDS = ("changes", "timeseries", "failed_proposals", "failed_snapshots", "events")


def is_following(settings: Settings) -> bool:
    return bool(settings.registry_url) and not settings.registry_register


def followed_topics(backend: Backend) -> list[str]:
    return [getattr(backend.topics, kind) for kind in _FOLLOWED_KINDS if is_following(backend.settings)]


def topic_setting(backend: Backend, topic: str) -> str:
    """Gives the name of the setting that names the topic."""
    kind = next(kind for kind, name in asdict(backend.topics).items() if name == topic)
    return f"STREAMS_TOPIC_{kind.upper()}"


def check_following(backend: Backend) -> None:
    """Raises `Fatal` if a start would write to a topic of DataHub's, or create one in its place."""
    settings, topics = backend.settings, backend.topics
    if not is_following(settings):
        return
    defaults = Topics.of(Settings.model_construct())
    for kind in _DATAHUBS_KINDS:
        if (topic := getattr(topics, kind)) == getattr(defaults, kind):
            raise Fatal(
                f"{topic} is DataHub's own, and STREAMS_REGISTRY_REGISTER=false writes to nothing of "
                f"DataHub's; set STREAMS_TOPIC_PREFIX or {topic_setting(backend, topic)}"
            )
    for topic in filter(None, (topics.proposals, settings.topic_snapshots)):
        if not backend.admin.find([topic]):
            raise Fatal(f"there is no topic {topic} to follow; set {topic_setting(backend, topic)}")

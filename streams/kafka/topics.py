"""The topics' names. The defaults are DataHub's, where it has the topic."""

from dataclasses import asdict, astuple, dataclass

from streams.config import Settings


@dataclass(frozen=True)
class Topics:
    proposals: str = "MetadataChangeProposal_v1"
    snapshots: str = "MetadataChangeEvent_v4"
    openlineage: str = "OpenLineage_v1"
    changes: str = "MetadataChangeLog_Versioned_v1"
    timeseries: str = "MetadataChangeLog_Timeseries_v1"
    failed_proposals: str = "FailedMetadataChangeProposal_v1"
    failed_snapshots: str = "FailedMetadataChangeEvent_v4"
    events: str = "PlatformEvent_v1"
    # Unless set, these two are named after the change log, so that two catalogues never share them.
    journal: str = ""
    state: str = ""

    @classmethod
    def of(cls, settings: Settings) -> "Topics":
        prefixed = {kind: settings.topic_prefix + name for kind, name in asdict(cls()).items()}
        changes = settings.topic_changes or prefixed["changes"]
        defaults = prefixed | {kind: f"{changes}-{kind}" for kind in ("journal", "state")}
        return cls(**{kind: getattr(settings, f"topic_{kind}") or name for kind, name in defaults.items()})

    def all(self) -> tuple[str, ...]:
        return astuple(self)

    def ordered(self) -> tuple[str, ...]:
        """The topics that have one partition, because all their records are read in one order."""
        return self.journal, self.state

    def envelopes(self) -> dict[str, str]:
        """The name of the Avro record that each topic holds. OpenLineage's holds plain JSON."""
        return {
            self.proposals: "MetadataChangeProposal",
            self.snapshots: "MetadataChangeEvent",
            self.changes: "MetadataChangeLog",
            self.timeseries: "MetadataChangeLog",
            self.failed_proposals: "FailedMetadataChangeProposal",
            self.failed_snapshots: "FailedMetadataChangeEvent",
            self.events: "PlatformEvent",
        }

"""The topics' names. The defaults are DataHub's."""

from dataclasses import astuple, dataclass

from streams.config import Settings

_DEFAULT_NAMES = {
    "proposals": "MetadataChangeProposal_v1",
    "snapshots": "MetadataChangeEvent_v4",
    "openlineage": "OpenLineage_v1",
    "changes": "MetadataChangeLog_Versioned_v1",
    "timeseries": "MetadataChangeLog_Timeseries_v1",
    "failed_proposals": "FailedMetadataChangeProposal_v1",
    "failed_snapshots": "FailedMetadataChangeEvent_v4",
    "events": "PlatformEvent_v1",
}


@dataclass(frozen=True)
class Topics:
    proposals: str
    snapshots: str
    openlineage: str
    changes: str
    timeseries: str
    failed_proposals: str
    failed_snapshots: str
    events: str

    @classmethod
    def of(cls, settings: Settings) -> "Topics":
        return cls(
            **{
                kind: getattr(settings, f"topic_{kind}") or settings.topic_prefix + default
                for kind, default in _DEFAULT_NAMES.items()
            }
        )

    def all(self) -> tuple[str, ...]:
        return astuple(self)

    def envelopes(self) -> dict[str, str]:
        """The Avro record that each topic holds. OpenLineage's holds plain JSON."""
        return {
            self.proposals: "MetadataChangeProposal",
            self.snapshots: "MetadataChangeEvent",
            self.changes: "MetadataChangeLog",
            self.timeseries: "MetadataChangeLog",
            self.failed_proposals: "FailedMetadataChangeProposal",
            self.failed_snapshots: "FailedMetadataChangeEvent",
            self.events: "PlatformEvent",
        }

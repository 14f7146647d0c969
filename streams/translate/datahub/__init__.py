"""DataHub's own forms of a proposal: JSON, snapshots, usage, Rest.li and OpenAPI."""

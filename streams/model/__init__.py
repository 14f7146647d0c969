"""URNs, schemas, validation, patching, and the proposal and change records. Pure."""

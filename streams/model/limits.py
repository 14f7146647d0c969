"""The stated limits on a record. Each is well above what connectors send; message size is a setting."""

# DataHub's own limit, counted after form-encoding. Columns are exempt from it.
MAX_ENCODED_URN_LENGTH = 512
# Keeps a column's URN inside one PostgreSQL index entry.
MAX_COLUMN_URN_BYTES = 2_500
# A URN that an aspect only mentions.
MAX_MENTIONED_URN_LENGTH = 16_384
MAX_NESTING_DEPTH = 100
MAX_PATCH_OPERATIONS = 100_000
MAX_RUN_ID_LENGTH = 512

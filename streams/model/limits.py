"""The stated limits on a record. Each is well above what connectors send; message size is a setting."""

# DataHub's own limit, counted after form-encoding. Columns are exempt from it.
MAX_ENCODED_URN_LENGTH = 512
# Keeps a column's URN inside one entry of a database's index.
MAX_COLUMN_URN_BYTES = 2_500
# A URN that an aspect only mentions.
MAX_MENTIONED_URN_LENGTH = 16_384
MAX_NESTING_DEPTH = 100
MAX_PATCH_OPERATIONS = 100_000
MAX_RUN_ID_LENGTH = 512
# In one JSON text or Avro record. A schemaMetadata of 16 MiB has about 1,100,000.
MAX_VALUES = 2_000_000
# In a request that carries no aspects, such as a search. A page of 10,000 URNs has far fewer.
MAX_QUERY_VALUES = 200_000
# The proposals or OpenLineage events of one request.
MAX_BATCH_ITEMS = 100_000
MAX_BATCH_ENVELOPE_BYTES = 64 * 1024 * 1024
# No snapshot has half as many kinds of aspect.
MAX_SNAPSHOT_ASPECTS = 100

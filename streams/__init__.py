"""A back end for DataHub's metadata, built as a stream processor over Kafka."""

"""The client for Elasticsearch or OpenSearch: the connection, the indexes and the queries."""

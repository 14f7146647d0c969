"""What the Rest.li and OpenAPI routes share: entity JSON, targets, reads, writes, searches and filters."""

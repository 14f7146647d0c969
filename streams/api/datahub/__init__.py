"""What the Rest.li and OpenAPI routes share: entity JSON, targets, searches and emit modes."""

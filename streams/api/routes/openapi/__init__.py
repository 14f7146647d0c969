"""DataHub's OpenAPI."""

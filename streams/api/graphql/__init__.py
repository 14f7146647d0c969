"""DataHub's GraphQL API. A request starts in `engine.execution`, and the schema in `schema`."""

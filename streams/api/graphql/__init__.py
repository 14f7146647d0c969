"""The part of DataHub's GraphQL API that its clients and tutorials use. It starts in `engine.execution`."""

"""The part of DataHub's GraphQL API that its clients and tutorials use. `execution` is the way in."""

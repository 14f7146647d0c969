"""The fields, queries and mutations of the GraphQL schema."""

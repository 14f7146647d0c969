"""Derives GraphQL's types and resolvers from the model's Avro schemas."""

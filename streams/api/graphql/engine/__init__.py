"""Runs a GraphQL request within the stated limits."""

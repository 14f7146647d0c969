"""The queries for entities, points and runs that depend on the tables which stand in for indexes."""

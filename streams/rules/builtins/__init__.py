"""The entities that every catalogue starts with."""

"""Diagnosis: decides what upstream of an entity may have made it wrong."""

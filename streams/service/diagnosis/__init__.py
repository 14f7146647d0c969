"""Diagnosis: reads what happened upstream of an entity."""

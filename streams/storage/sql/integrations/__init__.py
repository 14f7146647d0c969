"""What the OpenLineage and Alation integrations remember between calls."""

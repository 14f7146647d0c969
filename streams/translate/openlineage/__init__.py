"""OpenLineage to proposals. `events` parses, `reports` names, `state` merges, `translator` drives."""

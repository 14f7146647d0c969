"""OpenLineage events to proposals. `events` parses, `reports` names, `state` merges, `translator` ties them."""

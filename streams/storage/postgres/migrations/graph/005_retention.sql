CREATE INDEX past_edge_by_age ON past_edge (until);
CREATE INDEX deletion_by_age ON deletion (until) WHERE until IS NOT NULL;

-- What OpenLineage's events have said so far of each run, job, flow and dataset.
CREATE TABLE openlineage_state (
    key text COLLATE "C" PRIMARY KEY, -- the URN; for a run, also a digest of its job
    state bytea NOT NULL DEFAULT '{}',
    touched_at timestamptz NOT NULL DEFAULT now()
);

-- Only runs are forgotten: there is no end to them, and a stream makes two in each micro-batch.
CREATE INDEX openlineage_state_runs ON openlineage_state (touched_at) WHERE key LIKE 'urn:li:dataProcessInstance:%';

-- DataHub's edges cannot hold the order of segments or the spelling of keys, so submissions are kept as well.
CREATE TABLE alation_dataflow (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text COLLATE "C" NOT NULL UNIQUE, -- the external id in lower case
    submitted bytea -- JSON; null once deleted, so that the key keeps its id
);

CREATE TABLE alation_path (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,
    submitted bytea NOT NULL,
    -- The keys of its dataflows, and the URNs of the datasets that it feeds with no dataflow between.
    touches text[] NOT NULL
);
CREATE INDEX alation_path_touches ON alation_path USING gin (touches);

CREATE TABLE alation_job (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    report bytea NOT NULL,
    finished_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX alation_job_age ON alation_job (finished_at);

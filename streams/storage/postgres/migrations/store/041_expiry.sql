-- When each job of expiry is next due. The worker that moves this on does the job.
create table expiry_turn (
    job text primary key,
    due_at timestamptz not null
);

create index failure_by_replay on failure (replayed_at) where replayed_at is not null;

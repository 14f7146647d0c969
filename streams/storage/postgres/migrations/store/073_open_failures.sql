-- Counting the open failures reads this alone, and neither their records nor those that were replayed.
create index failure_by_cause on failure (cause, id) where replayed_at is null;

-- A row's ids are sorted, so a run's first entities are in the rows that come first here.
drop index run_entity_run_id_idx, run_entity_submission_idx;
create index run_entity_by_run on run_entity (run_id, (entity_ids[1]));
create index run_entity_by_submission on run_entity (submission, (entity_ids[1])) where submission is not null;

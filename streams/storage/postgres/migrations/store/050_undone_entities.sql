-- While the entity is not present: a restore's `--until` undid its creation, and nobody deleted it.
alter table entity add is_undone boolean not null default false;

-- Whether key and value hold only the first bytes of the record's.
alter table failure add column is_cut boolean not null default false;

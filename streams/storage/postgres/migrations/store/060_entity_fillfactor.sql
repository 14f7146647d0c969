-- A write inserts a new entity's row to lock it, and then updates it. With room for both versions on the
-- page the update adds no index entries, and the table and its indexes together are smaller.
alter table entity set (fillfactor = 50);

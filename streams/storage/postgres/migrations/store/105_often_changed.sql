-- Finds aspects that are rewritten in a loop. A load makes early versions, so it adds no entry.
create index aspect_often_changed on aspect (revision) where version >= 10;

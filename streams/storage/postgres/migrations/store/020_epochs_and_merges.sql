alter table consumed_offset
    -- That of the last record read. A record below the offset with a higher one has taken a lost one's place.
    add leader_epoch integer,
    -- Set in all of a group's rows while it reads its partitions merged by time, up to these offsets.
    add merge_until bigint;

-- A rewind now keeps order across added partitions.
drop table topic_growth;

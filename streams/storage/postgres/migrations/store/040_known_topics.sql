-- Every id that each of our topics has had. One that is not today's shows that the topic was deleted.
create table known_topic (
    topic text not null,
    topic_id text not null,
    primary key (topic, topic_id)
);

insert into known_topic
select topic, min(topic_id) from consumed_offset group by topic having count(distinct topic_id) = 1;

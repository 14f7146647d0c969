def test_a_topic_with_another_id_counts_as_recreated_until_acknowledged(work):
    work.losses.note_topics({"a": "1", "b": "1", "absent": "1"})
    today = {"a": "2", "b": "1", "new": "1"}
    assert work.losses.recreated_topics(today) == ["a"]

    work.losses.note_topics(today)
    assert work.losses.recreated_topics(today) == ["a"]

    work.losses.acknowledge(today)
    assert work.losses.recreated_topics(today) == []
    assert work.losses.recreated_topics({"a": "3", "absent": "2"}) == ["a", "absent"]

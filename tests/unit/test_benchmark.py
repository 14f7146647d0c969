"""The benchmark's harness, without its measurements: what it keeps and reports of a run."""

import json
from functools import partial
from itertools import count

from benchmarks import report, rounds
from benchmarks.__main__ import PARTS, measure
from benchmarks.sides import TODAY, RunDoesNotCount


def test_every_listed_part_exists():
    assert [name for name in PARTS if not hasattr(rounds, name)] == []


def test_a_part_that_fails_keeps_its_earlier_rounds_and_those_of_other_parts(monkeypatch, tmp_path, capsys):
    def lineage(_):
        for number in count(1):
            yield {"lineage_vs_sql": number, "walk_s": number / 10, "plain_sql_walk_s": 0.1}

    def start(_):
        yield {"start_vs_release": 0.5, "start_s": 15, "release_start_s": 30}
        raise RunDoesNotCount("no answer")

    monkeypatch.setattr(rounds, "lineage", lineage)
    monkeypatch.setattr(rounds, "start", start)
    run = rounds.Run(None, TODAY, 0, 0, tmp_path)
    save = partial(report.save, tmp_path, {"Commit": "abc"}, run.readings)

    assert not measure(run, "start", 5, save)
    assert measure(run, "lineage", 5, save)

    assert "no answer" in capsys.readouterr().err
    readings = json.loads((tmp_path / "readings.json").read_text())["readings"]
    assert readings["lineage_vs_sql"] == [1, 2, 3, 4, 5]
    table = (tmp_path / "results.md").read_text()
    assert "| `lineage_vs_sql` | 0.3 and 0.1 s | 3 | 1 to 5 | 5 | 2 or less | **no** |" in table
    assert "| `start_vs_release` | 15 and 30 s | 0.5 | 0.5 to 0.5 | 1 | 0.7 or less | yes |" in table

"""The role's statements keep their plans, so those that are made for an empty Neo4j must scan nothing."""

from contextlib import contextmanager

from tests.support.lineage import column_entry, erase, job, job_io, tables
from tests.support.neo4j import cypher, mirror


def scans_in(plan):
    own = [plan["operatorType"]] if "Scan" in plan["operatorType"] else []
    return own + [it for child in plan.get("children", ()) for it in scans_in(child)]


def test_no_kept_plan_scans_although_it_was_first_made_before_its_index(new_backend, monkeypatch):
    backend, (a, b) = new_backend(), tables("ab")
    [(name,)] = cypher(backend, "SHOW CONSTRAINTS YIELD * WHERE labelsOrTypes = ['corpuser'] RETURN name")
    cypher(backend, f"DROP CONSTRAINT `{name}`")
    cypher(backend, "MATCH (n:StreamsMirror) REMOVE n.progress")  # with its list of constrained labels
    statements, transaction = {}, backend.neo4j.transaction

    @contextmanager
    def recording():
        with transaction() as run:
            yield lambda text, **given: run(text, **statements.setdefault(text, given) | given)

    monkeypatch.setattr(backend.neo4j, "transaction", recording)
    lineage = job_io([a], [b], fineGrainedLineages=[column_entry([(a, "x")], [(b, "x")])])
    present = [(it, "status", {"removed": False}) for it in (a, "urn:li:corpuser:ann")]
    mirror(backend, *present, (job("x"), "dataJobInputOutput", lineage))
    mirror(backend, erase(a))
    kept = {text: given for text, given in statements.items() if "replan=skip" in text}
    assert any("MATCH (n:`corpuser`" in it for it in kept)
    with backend.neo4j._driver.session() as session:
        for text, given in kept.items():
            assert scans_in(session.run(f"EXPLAIN {text}", given).consume().plan) == [], text

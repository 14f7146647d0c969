"""The rules of CONTRIBUTING.md that a migration's text can show."""

import re

import pytest

from streams.storage.sql.migration_files import Migration, read_migrations
from tests.support.releases import COMPATIBLE

FIRST_TO_ROLL = "store/130_processes.sql"
# The last of each folder that was written while every upgrade needed a stop.
LAST_EXEMPT = {"store": FIRST_TO_ROLL, "graph": "graph/099", "search": "search/099"}
FIRST_ON_MYSQL = (
    "store/001_aspects.sql", "store/002_runs.sql", "store/003_pipeline.sql", "store/004_access.sql",
    "store/005_integrations.sql", "graph/001_edges.sql", "search/001_search.sql",
)  # fmt: skip

ALWAYS = {
    "it keeps state in the session": r"^set (?!local)|pg_advisory_lock|^create temp\w* (?!.*on commit drop)",
    "it ends its own transaction": r"^(begin|commit|rollback|vacuum)\b",
}
# Of a statement about a table that is in use.
BLOCKS_WRITERS = {
    "its index blocks writes": r"^create (unique )?index (?!concurrently)|\b(primary key|unique)\b(?! index)",
    "its constraint reads the whole table": r"^alter table (?!.*not valid).*\b(check|references)\b",
    "it rewrites the table": r"^alter table .*(\btype\b|generated|serial|random|clock_timestamp|nextval)",
    "it changes rows in one transaction": r"^(update|delete from|truncate|lock|cluster|reindex)\b",
    "its column cannot be left out": r"^alter table .*\badd (?!constraint)(?![^,]*default)[^,]*not null",
    "it renames": r"\brename\b",
}
TAKES_AWAY = r"^drop |\bdrop (?!not null)|\bset not null\b|^revoke "


def statements_of(migration):
    code = re.sub(r"--.*|\$\$[\s\S]*?\$\$|'[^']*'", "", migration.sql).lower()
    return [" ".join(it.split()) for it in code.split(";") if it.strip()]


def broken_rules(migration, earlier):
    """`earlier` has the migrations that may have been written before it."""
    statements = statements_of(migration)
    broken = {rule for rule, text in ALWAYS.items() for it in statements if re.search(text, it)}
    if not migration.sql.startswith("-- compatible with: "):
        return broken | {"it does not say what it is compatible with"}
    if migration.needs_a_stop:
        return broken
    if migration.compatible_with not in (FIRST_TO_ROLL, *(it.name for it in earlier if is_bound(it))):
        broken.add("it names no earlier migration")
    made = re.findall(r"create table (\w+)", " ".join(statements))
    of_used = [
        it for it in statements if not any(re.search(rf"(table|on|into|update) {t}\b", it) for t in made)
    ]
    broken |= {rule for rule, text in BLOCKS_WRITERS.items() for it in of_used if re.search(text, it)}
    if migration.compatible_with == FIRST_TO_ROLL and any(re.search(TAKES_AWAY, it) for it in of_used):
        broken.add("it takes away what earlier releases use")
    if len(statements) > 1 and any(re.search("concurrently|validate constraint", it) for it in statements):
        broken.add("its long statement is not alone")
    # One of another folder may have been written later, and use the column.
    before = [it for it in earlier if folder_of(it) == folder_of(migration) or not is_bound(it)]
    taken = set(re.findall(r"\w+", " ".join(text for it in before for text in statements_of(it))))
    if taken & set(re.findall(r"\badd (?:column )?(?!constraint)(\w+)", " ".join(of_used))):
        broken.add("its column's name could be ambiguous in a join")
    return broken


def folder_of(migration):
    return migration.name.partition("/")[0]


def is_bound(migration):
    return migration.name > LAST_EXEMPT[folder_of(migration)]


@pytest.mark.parametrize(
    "migration", list(filter(is_bound, read_migrations("streams.storage.postgres"))), ids=lambda it: it.name
)
def test_a_migration_can_run_beside_the_release_before_it(migration):
    folder = folder_of(migration)
    earlier = [
        it
        for it in read_migrations("streams.storage.postgres")
        if it.name < migration.name or not it.name.startswith(folder)
    ]
    assert broken_rules(migration, earlier) == set()


@pytest.mark.parametrize(
    ("sql", "rule"),
    [
        ("alter table entity add colour text not null default 'red'", None),
        ("create table paint (id int primary key check (id > 0)); create index on paint (id)", None),
        ("create unique index concurrently by_colour on entity (colour)", None),
        ("alter table entity add constraint positive check (id > 0) not valid", None),
        ("alter table entity validate constraint positive", None),
        ("set lock_timeout = 0", "it keeps state in the session"),
        ("commit", "it ends its own transaction"),
        ("create index on entity (urn)", "its index blocks writes"),
        ("alter table entity add colour text unique", "its index blocks writes"),
        ("alter table entity add constraint positive check (id > 0)", "its constraint reads the whole table"),
        ("alter table entity alter urn type varchar(9)", "it rewrites the table"),
        ("alter table entity add colour uuid default gen_random_uuid()", "it rewrites the table"),
        ("update entity set present = true", "it changes rows in one transaction"),
        ("alter table entity add colour text not null", "its column cannot be left out"),
        ("alter table entity rename urn to address", "it renames"),
        ("alter table entity drop present", "it takes away what earlier releases use"),
        ("drop table hook", "it takes away what earlier releases use"),
        ("select; create index concurrently by_urn on entity (urn)", "its long statement is not alone"),
        ("alter table entity add column name text", "its column's name could be ambiguous in a join"),
    ],
)
def test_each_rule_is_noticed(sql, rule):
    assert broken_rules(
        Migration("store/900_x.sql", COMPATIBLE + sql), read_migrations("streams.storage.postgres")
    ) == {rule} - {None}


@pytest.mark.parametrize(
    ("header", "rule"),
    [
        ("-- compatible with: store/131_verification.sql\n", None),
        ("-- compatible with: store/900_x.sql\n", None),
        ("-- compatible with: store/001_aspects.sql\n", "it names no earlier migration"),
        ("", "it does not say what it is compatible with"),
    ],
)
def test_a_table_may_go_by_naming_the_release_that_stopped_using_it_or_by_a_stop(header, rule):
    migration = Migration("store/900_x.sql", f"{header}drop table hook")
    assert broken_rules(migration, read_migrations("streams.storage.postgres")) == {rule} - {None}


def broken_on_mysql(migration):
    statements = statements_of(migration)
    made = [it for it in statements if re.match(r"create table \w+ \(", it)]
    inexact = [it for it in made if re.search(r"text\b|char\(", it) and not it.endswith("utf8mb4_0900_bin")]
    broken = {"its text is not compared exactly"} if inexact else set()
    if migration.name in FIRST_ON_MYSQL:
        return broken
    if not migration.sql.startswith("-- compatible with: "):
        return broken | {"it does not say what it is compatible with"}
    changes = [it for it in statements if re.match(r"alter table|create (unique )?index", it)]
    if not migration.needs_a_stop and not all(
        re.search("algorithm = instant$|lock = none$", it) for it in changes
    ):
        broken.add("it may block writes")
    return broken


@pytest.mark.parametrize("migration", read_migrations("streams.storage.mysql"), ids=lambda it: it.name)
def test_a_migration_of_mysql_keeps_its_rules(migration):
    assert broken_on_mysql(migration) == set()


@pytest.mark.parametrize(
    ("sql", "rule"),
    [
        ("alter table entity add colour text, algorithm = instant", None),
        ("create index by_revision on entity (revision)", "it may block writes"),
        ("create table colours (name varchar(9) primary key)", "its text is not compared exactly"),
    ],
)
def test_the_rules_of_mysql_tell_migrations_apart(sql, rule):
    migration = Migration("store/900_x.sql", f"-- compatible with: {FIRST_ON_MYSQL[-1]}\n{sql}")
    assert broken_on_mysql(migration) == {rule} - {None}

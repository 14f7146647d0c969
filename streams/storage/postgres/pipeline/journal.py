"""The database's place in the journal, and the ids of the entries that it holds."""

from collections.abc import Collection

from msgspec.structs import asdict

from streams.storage.ports.journal import Journal, JournalState, NotCurrent
from streams.storage.postgres.database import Repository

# It changes with a restart, a failover, and a dump loaded into a new database or into the same one.
_SERVER = """
    concat_ws(' ', extract(epoch from pg_postmaster_start_time()), pg_relation_filepath('journal_state'))
"""
_IS_CURRENT = f"checked_on is not distinct from {_SERVER}"
_CURRENT_CLOCK = f"""
    select (extract(epoch from clock_timestamp()) * 1e6)::bigint from journal_state where {_IS_CURRENT}
"""
_PLAIN_COLUMNS = JournalState.__struct_fields__[2:]


class PostgresJournal(Repository, Journal):
    def state(self, lock: bool = False) -> JournalState:
        query = f"select store_id, {_IS_CURRENT}, {', '.join(_PLAIN_COLUMNS)} from journal_state"
        return JournalState(*self.tx.look_up(query + (" for update" if lock else ""))[0])

    def save(self, state: JournalState) -> None:
        plain = ", ".join(f"{name} = %({name})s" for name in _PLAIN_COLUMNS)
        query = f"update journal_state set checked_on = case when %(is_current)s then {_SERVER} end, {plain}"
        self.tx.execute(query, asdict(state))

    def current_clock(self) -> int:
        if not (rows := self.tx.look_up(_CURRENT_CLOCK)):
            raise NotCurrent
        return int(rows[0][0])

    def note_entry(self, entry_id: bytes, time: int) -> None:
        self.tx.execute("insert into journal_entry values (%s, %s)", [entry_id, time])

    def unknown(self, entries: Collection[tuple[bytes, int]]) -> set[bytes]:
        query = """
            select id from unnest(%s::bytea[], %s::bigint[]) as given (id, time)
            where time >= (select forgotten_before from journal_state)
              and not exists (select from journal_entry held where held.id = given.id)
        """
        rows = self.tx.execute(query, [[it[0] for it in entries], [it[1] for it in entries]])
        return {entry_id for (entry_id,) in rows}

    def expire(self, before: int, limit: int) -> int:
        # Not before a roll-forward, which would take the entries that it is there to redo as held.
        query = f"""
            with gone as (
                delete from journal_entry where id = any(array(
                    select id from journal_entry where time < %s order by time limit %s for update skip locked
                )) and (select {_IS_CURRENT} from journal_state) returning time
            ), noted as (
                update journal_state
                set forgotten_before = greatest(forgotten_before, (select max(time) + 1 from gone))
                where exists (select from gone)
            )
            select count(*) from gone
        """
        return int(self.scalar(query, [before, limit]))

    def newest_revision(self) -> int:
        return int(self.scalar("select coalesce(max(revision), 0) from entity"))

    def backdate(self, time: int) -> None:
        query = """
            select set_config('streams.write_time', (to_timestamp(0) + %s * interval '1 us')::text, true)
        """
        self.tx.execute(query, [time])

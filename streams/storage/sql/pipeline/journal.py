"""The database's place in the journal, and the ids of the entries that it holds."""

from collections.abc import Collection

from msgspec.structs import asdict

from streams.storage.ports.journal import Journal, JournalState, NotCurrent
from streams.storage.sql.transaction import CLOCK, Repository, Tx

NOTE_ENTRY = "insert into journal_entry (id, time) values (%b, %s)"
_PLAIN_COLUMNS = JournalState.__struct_fields__[2:]


class SqlJournal(Repository, Journal):
    """`server` is an expression whose value changes whenever the database may have lost commits."""

    def __init__(self, tx: Tx, server: str) -> None:
        super().__init__(tx)
        self._server = server
        self._is_current = f"checked_on is not distinct from {server}"

    def state(self, lock: bool = False) -> JournalState:
        query = f"select store_id, {self._is_current}, {', '.join(_PLAIN_COLUMNS)} from journal_state"
        [(store_id, is_current, *plain)] = self.tx.look_up(query + (" for update" if lock else ""))
        return JournalState(store_id, bool(is_current), *plain)

    def save(self, state: JournalState) -> None:
        plain = ", ".join(f"{name} = %({name})s" for name in _PLAIN_COLUMNS)
        server = self.scalar(f"select {self._server}") if state.is_current else None
        self.tx.execute(
            f"update journal_state set checked_on = %(on)s, {plain}", asdict(state) | {"on": server}
        )

    def current_clock(self) -> int:
        if not (rows := self.tx.look_up(f"select {CLOCK} from journal_state where {self._is_current}")):
            raise NotCurrent
        return int(rows[0][0])

    def note_entry(self, entry_id: bytes, time: int) -> None:
        self.tx.execute(NOTE_ENTRY, [entry_id, time])

    def unknown(self, entries: Collection[tuple[bytes, int]]) -> set[bytes]:
        query = "select id from journal_entry where id = any(%s::bytea[])"
        held = {entry_id for (entry_id,) in self.tx.execute(query, [[it[0] for it in entries]])}
        # Read second, so that it covers an entry that has expired meanwhile.
        forgotten_before = self.scalar("select forgotten_before from journal_state")
        return {entry_id for entry_id, time in entries if time >= forgotten_before} - held

    def expire(self, before: int, limit: int) -> int:
        # Not before a roll-forward, which would take the entries that it is there to redo as held.
        if not self.state().is_current:
            return 0
        gone = self.tx.take(
            "journal_entry", "where time < %s order by time limit %s", [before, limit], "time"
        )
        if gone:
            query = "update journal_state set forgotten_before = greatest(forgotten_before, %s)"
            self.tx.execute(query, [max(gone)[0] + 1])
        return len(gone)

    def newest_revision(self) -> int:
        return int(self.scalar("select coalesce(max(revision), 0) from entity"))

    def backdate(self, time: int) -> None:
        self.tx.backdate(time)

"""Sends several statements in one round trip, with libpq's pipeline mode.

The driver has a pipeline too, but there each statement costs the client as much as a round trip does.
"""

import re
import time
from collections.abc import Sequence
from itertools import count
from typing import Any

from psycopg import BaseConnection, errors
from psycopg.abc import PQGen
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.waiting import Wait

from streams.storage.sql.transaction import Row

# Planning is most of what a small statement costs the server, so these statements keep their plans. But not
# for long: a plan from when a table was small would scan it, and tables grow faster than they are analysed.
_PLAN_SECONDS = 1
_KEEP_PLANS = "select set_config('plan_cache_mode', 'force_generic_plan', true)"
_PLAN_EACH = "select set_config('plan_cache_mode', 'force_custom_plan', true)"

_PLACEHOLDER = re.compile("%[sb]")
_BYTES = (bytes, bytearray, memoryview)
_SUCCEEDED = (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK)
# After a streamed query, libpq gives the rows of a pipeline's first statement in parts too.
_PARTS = (ExecStatus.SINGLE_TUPLE, ExecStatus.TUPLES_CHUNK)


class Pipeline:
    """One connection's queue of statements. Their parameters are positional, and typed by the server."""

    def __init__(self, connection: BaseConnection[Any]) -> None:
        self.queued: list[tuple[str, Sequence[object]]] = []
        self.prepares = True  # off behind a pooler, where the next session would not know the statement
        self._pgconn = connection.pgconn
        self._transformer = Transformer(connection.adapters)
        self._prepared: dict[str, bytes] = {}
        self._numbers = count()
        self._planned_at = time.monotonic()
        self._keeps_plans = False

    def add(self, statement: str, parameters: Sequence[object]) -> None:
        if parameters and self.prepares and not self._keeps_plans:
            self._keeps_plans = True
            self.queued.append((_KEEP_PLANS, ()))
            if (now := time.monotonic()) > self._planned_at + _PLAN_SECONDS:
                self._planned_at = now
                self.queued.append(("discard plans", ()))
        self.queued.append((statement, parameters))

    def clear(self) -> None:
        self.queued, self._keeps_plans = [], False

    def forget_prepared(self) -> None:
        self._prepared.clear()

    def send(self, in_transaction: bool) -> PQGen[list[Row]]:
        """Runs the queue up to its first error, which it raises, and gives the last statement's rows."""
        restores = self._keeps_plans and in_transaction
        statements = [(statement, *self._dumped(parameters)) for statement, parameters in self.queued]
        self.clear()
        pgconn, prepared = self._pgconn, self._prepared
        preparing: dict[int, str] = {}
        commands = count()

        pgconn.enter_pipeline_mode()
        for statement, values, formats in [*statements, (_PLAN_EACH, None, None)] if restores else statements:
            if self.prepares:
                if statement not in prepared:
                    prepared[statement] = b"streams_%d" % next(self._numbers)
                    preparing[next(commands)] = statement
                    pgconn.send_prepare(prepared[statement], _numbered(statement))
                pgconn.send_query_prepared(prepared[statement], values, formats, Format.BINARY)
            else:
                pgconn.send_query_params(_numbered(statement), values, None, formats, Format.BINARY)
            next(commands)
        pgconn.pipeline_sync()
        first_rows: list[Row] = []
        results = yield from self._results(next(commands), first_rows)
        pgconn.exit_pipeline_mode()

        for place, statement in preparing.items():
            if results[place].status not in _SUCCEEDED:
                del prepared[statement]
        if results[-1].status not in _SUCCEEDED:
            raise errors.error_from_result(next(it for it in results if it.status not in _SUCCEEDED))
        wanted = [it for place, it in enumerate(results) if place not in preparing][len(statements) - 1]
        return first_rows if first_rows and wanted is results[0] else self._rows(wanted)

    def _dumped(self, parameters: Sequence[object]) -> tuple[Any, Any]:
        if not parameters:
            return None, None
        # Bytes are the binary form of both `bytea` and `text`.
        formats = [PyFormat.BINARY if isinstance(it, _BYTES) else PyFormat.TEXT for it in parameters]
        return self._transformer.dump_sequence(parameters, formats), self._transformer.formats

    def _results(self, commands: int, first_rows: list[Row]) -> PQGen[list[PGresult]]:
        pgconn = self._pgconn
        while pgconn.flush():
            if (yield Wait.RW):  # a server that cannot send stops reading
                pgconn.consume_input()
        results: list[PGresult] = []
        while True:
            while pgconn.is_busy():
                if (yield Wait.R):
                    pgconn.consume_input()
            if (result := pgconn.get_result()) is None:
                raise errors.OperationalError("the connection was lost")
            if not results and result.status in _PARTS:
                first_rows += self._rows(result)
                continue
            if len(results) == commands:  # the result of the sync
                if result.status == ExecStatus.FATAL_ERROR:  # with no transaction open, the sync commits
                    raise errors.error_from_result(result)
                return results
            if result.status == ExecStatus.FATAL_ERROR and _ends_the_session(result):
                raise errors.error_from_result(result)
            results.append(result)
            pgconn.get_result()  # the None that follows each command's result

    def _rows(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._transformer.set_pgresult(result)
        try:
            return self._transformer.load_rows(0, result.ntuples, tuple)
        finally:
            self._transformer.set_pgresult(None)


def _ends_the_session(result: PGresult) -> bool:
    return errors.Diagnostic(result).severity_nonlocalized != "ERROR"


def _numbered(statement: str) -> bytes:
    numbers = count(1)
    return _PLACEHOLDER.sub(lambda _: f"${next(numbers)}", statement).encode()

"""Our settings in a server's session, and how a session is found again or ended.

A user sees and may end the sessions of the same user, so none of this needs a global privilege.
Sessions are marked by named locks: an id alone may be another client's after a restart or a failover.
"""

COLLATION = "utf8mb4_0900_bin"
_SECONDS_A_YEAR = 365 * 86_400

_SETTINGS = {
    # Quotes, `||` and backslashes are as in PostgreSQL. `values.py` depends on the last.
    "sql_mode": "'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
    "transaction_isolation": "'READ-COMMITTED'",
    "time_zone": "'+00:00'",
    "default_storage_engine": "InnoDB",
    # A join probes an index, in its first table's order, whatever the statistics of a growing table say.
    # To push a condition into a union, the server prints it with backslashes and parses that in the mode
    # above. A quote in a value would then end it.
    "optimizer_switch": "'block_nested_loop=off,batched_key_access=off,derived_condition_pushdown=off'",
    "range_optimizer_max_mem_size": 0,
    "eq_range_index_dive_limit": 20,
    # By default, values are sorted by their first kilobyte. The buffer grows only as it is needed.
    "max_sort_length": 2**17,
    "sort_buffer_size": 2**25,
    "cte_max_recursion_depth": 2**32 - 1,
    "information_schema_stats_expiry": 0,
    # Work that outlasts one of the server's timeouts would do so at every retry.
    "max_execution_time": 0,
    "net_write_timeout": _SECONDS_A_YEAR,
    "wait_timeout": 86_400,
    # These undo what an administrator may have set for people at a prompt.
    "sql_safe_updates": 0,
    "sql_big_selects": 1,
    "sql_select_limit": 2**64 - 1,
    "sql_auto_is_null": 0,
    "completion_type": "NO_CHAIN",
}
_STARTED_AT = """
    select unix_timestamp() - variable_value from performance_schema.global_status
    where variable_name = 'Uptime'
"""
SET_UP = f"""
    set names utf8mb4 collate {COLLATION}, {", ".join(f"{name} = {it}" for name, it in _SETTINGS.items())},
        innodb_lock_wait_timeout = %(timeout)s, lock_wait_timeout = %(timeout)s,
        @server = concat_ws(' ', @@server_uuid, database(), ({_STARTED_AT}))
"""
MARK_SESSION = "select get_lock(%s, 0), @@max_allowed_packet, @@auto_increment_increment"

_SESSIONS = "information_schema.processlist"
_WAITS_FOR_CLIENT = "(command = 'Sleep' or state in ('Sending to client', 'Receiving from client'))"
FIND = f"select id, not {_WAITS_FOR_CLIENT} from {_SESSIONS} where id = is_used_lock(%s)"

# A session has this lock from its transaction's first lock to its end.
_HOLDER = "'streams holds locks in ' || {}"
MARK_HOLDER = f"do get_lock({_HOLDER.format('connection_id()')}, 0)"
UNMARK_HOLDER = f"do release_lock({_HOLDER.format('connection_id()')})"
_HOLDERS = f"""
    from {_SESSIONS}
    where db = database() and id <> connection_id() and is_used_lock({_HOLDER.format("id")}) is not null
"""
# `time` is in whole seconds, from the start of the session's last statement.
FROZEN = f"select id {_HOLDERS} and {_WAITS_FOR_CLIENT} and time > %s"

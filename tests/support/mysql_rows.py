"""Counts the rows that a session of MySQL reads, in its own temporary tables too."""

READ = """
    select sum(variable_value) from performance_schema.session_status
    where variable_name like 'Handler_read%%'
"""


def answer_and_rows(work, ask):
    idle = -work.scalar(READ) + (before := work.scalar(READ))
    return ask(work), work.scalar(READ) - before - idle

"""The storage ports in SQL that PostgreSQL and MySQL both run.

It is written in PostgreSQL's notation, with no more of it than `mysql/dialect.py` can respell.
A method that is left abstract has a query of its own in each database's package.
"""

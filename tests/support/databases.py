"""What tests do to a database from outside the product, on PostgreSQL and on MySQL."""

from contextlib import closing, contextmanager, suppress
from urllib.parse import unquote, urlsplit

import psycopg
import pymysql

ERRORS = (psycopg.OperationalError, pymysql.OperationalError)


def is_mysql(url):
    return url.startswith("mysql:")


def url_of(backend):
    return backend.settings.database_url.get_secret_value()


def with_database(url, name):
    """The URL of another database on the same server."""
    if is_mysql(url):
        return urlsplit(url)._replace(path=f"/{name}").geturl()
    return psycopg.conninfo.make_conninfo(url, dbname=name)


def host_and_port(url):
    if is_mysql(url):
        return urlsplit(url).hostname, urlsplit(url).port
    address = psycopg.conninfo.conninfo_to_dict(url)
    return address["host"], int(address["port"])


def with_port(url, port):
    if is_mysql(url):
        at = urlsplit(url)
        return at._replace(netloc=f"{at.netloc.removesuffix(f':{at.port}')}:{port}").geturl()
    return psycopg.conninfo.make_conninfo(url, port=port)


@contextmanager
def outside_client(url):
    """A cursor of the driver's own, on which each statement commits."""
    if is_mysql(url):
        at = urlsplit(url)  # not the product's parser, which the fault suite's checker may not import
        login = {
            "host": at.hostname,
            "port": at.port,
            "user": at.username,
            "password": unquote(at.password).encode(),
        }
        client = pymysql.connect(**login, database=at.path[1:], autocommit=True, ssl_disabled=True)
    else:
        client = psycopg.connect(url, autocommit=True)
    with closing(client):
        yield client.cursor()


def create_database(url, name):
    with outside_client(url) as server:
        server.execute(f"create database {name}")
    return with_database(url, name)


def drop_database(url, name):
    """Drops it, whoever is using it."""
    with outside_client(url) as server:
        if is_mysql(url):
            server.execute("select id from information_schema.processlist where db = %s", [name])
            for (session,) in server.fetchall():
                with suppress(pymysql.OperationalError):  # it has ended by itself
                    server.execute(f"kill {session}")
        server.execute(f"drop database if exists {name} {'' if is_mysql(url) else 'with (force)'}")


def table_names(backend):
    query = "select table_name from information_schema.tables where table_type = 'BASE TABLE'"
    own = "database()" if is_mysql(url_of(backend)) else "current_schema()"
    with backend.storage.database.transaction() as tx:
        return sorted(name for (name,) in tx.execute(f"{query} and table_schema = {own}"))


@contextmanager
def table_locked(backend, table):
    """Keeps every other session from reading or writing the table."""
    url = url_of(backend)
    # On MySQL, a read of points goes no further than `series` if there are none.
    tables = f"{table} write, series" if table == "timeseries_point" else table
    with outside_client(url) as holder:
        holder.execute(f"lock tables {tables} write" if is_mysql(url) else f"begin; lock table {table}")
        yield


def waiting_for_locks(backend):
    """Counts the statements that are waiting for a row or a table."""
    query = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    if is_mysql(url := url_of(backend)):
        query = """
            select 1 from performance_schema.threads where processlist_db = database() and (
                processlist_state = 'Waiting for table metadata lock'
                or thread_id in (select requesting_thread_id from performance_schema.data_lock_waits)
            )
        """
    with outside_client(url) as observer:
        observer.execute(query)
        return observer.rowcount

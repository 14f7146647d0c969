"""Backup and restore of a test's own database, with the local stack's programs."""

from streams.local.installer.install import install
from streams.storage import backups
from tests.support.databases import is_mysql
from tests.support.services import mysql_prefix


def programs_for(url):
    return (mysql_prefix() if is_mysql(url) else install().prefix) / "bin"


def dump(url, file):
    backups.dump(programs_for(url), url, file)


def staged(url, file):
    return backups.staged(programs_for(url), url, file)


def restore(url, file):
    with staged(url, file) as staged_url:
        backups.swap_in(url, staged_url)

"""Backup and restore of a test's own database, with the local stack's programs."""

from streams.local.installer.install import install
from streams.storage.postgres import backup


def dump(url, file):
    backup.dump(install().binary, url, file)


def staged(url, file):
    return backup.staged(install().binary, url, file)


def restore(url, file):
    with staged(url, file) as staged_url:
        backup.swap_in(url, staged_url)

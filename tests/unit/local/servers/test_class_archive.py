import os

import pytest

from streams.local.installer.install import Programs
from streams.local.servers.class_archive import ClassArchive


@pytest.fixture
def programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("prefix"), tmp_path_factory.mktemp("jars"))


def run(folder, programs, arguments=("Main",), keep=True):
    """Stands in for Java, and says whether it was given an archive."""
    archive = ClassArchive(folder, programs, arguments)
    options = dict(each.partition("=")[::2] for each in archive.java_options())
    if draft := options.get("-XX:ArchiveClassesAtExit"):
        (folder / draft).touch()
    if keep:
        archive.keep_draft()
    return "-XX:SharedArchiveFile" in options


def test_only_a_draft_that_was_kept_is_used(tmp_path, programs):
    assert [run(tmp_path, programs, keep=keep) for keep in (False, True, True)] == [False, False, True]


def test_other_arguments_or_a_new_installation_replace_the_archive(tmp_path, programs):
    run(tmp_path, programs)
    assert [run(tmp_path, programs, ["Other"]) for _ in range(2)] == [False, True]
    os.utime(programs.kafka_jars, (1, 1))
    assert [run(tmp_path, programs, ["Other"]) for _ in range(2)] == [False, True]
    assert len(list(tmp_path.iterdir())) == 1

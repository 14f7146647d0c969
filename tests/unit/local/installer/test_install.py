import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.errors import Fatal
from streams.local.installer import conda, maven
from streams.local.installer.install import install


@pytest.fixture
def fetches(tmp_path, monkeypatch):
    """An empty cache, with the two downloads replaced by a note of each."""
    made = []
    monkeypatch.setenv("STREAMS_CACHE", str(tmp_path))
    monkeypatch.setattr(conda, "fetch", lambda *arguments: made.append("conda"))
    monkeypatch.setattr(maven, "fetch", lambda *arguments: made.append("maven"))
    return made


def test_a_failed_download_names_its_cause_and_only_it_is_repeated(fetches, monkeypatch):
    def break_off(prefix, artifacts, folder):
        (folder / "half.jar").touch()
        raise ConnectionError("connection reset")

    with monkeypatch.context() as broken:
        broken.setattr(maven, "fetch", break_off)
        with pytest.raises(
            Fatal, match=r"could not install Kafka into .*: connection reset\nCheck the network"
        ):
            install()

    programs = install()
    assert fetches == ["conda", "maven"]
    assert not (programs.kafka_jars / "half.jar").exists()


def test_installs_that_start_together_download_once(fetches):
    all_found_it_missing = threading.Barrier(3, timeout=60)

    def report(step):
        if "PostgreSQL" in step:
            all_found_it_missing.wait()

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(install, [report] * 3))) == 1
    assert fetches == ["conda", "maven"]

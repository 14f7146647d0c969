"""Java's archive of the classes that a server has loaded, with which its next start is shorter."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from streams.local.installer.install import Programs


class ClassArchive:
    """The archive for one command and one installation of the programs.

    Java's own -XX:+AutoCreateSharedArchive would never replace one whose jars have changed.
    """

    def __init__(self, folder: Path, programs: Programs, arguments: Sequence[str]) -> None:
        installed = [(str(it), it.stat().st_mtime_ns) for it in (programs.prefix, programs.kafka_jars)]
        digest = hashlib.sha256(repr([*installed, *arguments]).encode()).hexdigest()[:10]
        self._file = folder / f"classes-{digest}.jsa"
        self._draft = folder / "classes.draft"

    def java_options(self) -> list[str]:
        """Options, for a server run in the folder, that use the archive or else write a draft at exit."""
        quiet = "-Xlog:cds*=off"  # its notes on the classes that it skips would hide why a server ended
        if self._file.exists():
            # Java starts without an archive whose checksum is wrong.
            return [quiet, f"-XX:SharedArchiveFile={self._file.name}", "-XX:+VerifySharedSpaces"]
        for outdated in self._file.parent.glob("classes*"):
            outdated.unlink()
        return [quiet, f"-XX:ArchiveClassesAtExit={self._draft.name}"]

    def keep_draft(self) -> None:
        if self._draft.exists():
            self._draft.replace(self._file)

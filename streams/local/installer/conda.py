"""Installs conda-forge's packages with py-rattler, so that the user needs no conda."""

import asyncio
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import rattler
from rattler.install import InstallerReporter

_REPORT_EVERY_BYTES = 50_000_000


def fetch(packages: Sequence[str], prefix: Path, report: Callable[[str], None]) -> None:
    downloads = prefix / ".downloads"

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        total = sum(record.size or 0 for record in records)
        progress = _Progress(total, report)  # type: ignore[abstract]  # the other hooks do nothing
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", show_progress=False, reporter=progress
        )

    asyncio.run(solve_and_install())
    shutil.rmtree(downloads)


class _Progress(InstallerReporter):
    def __init__(self, total_bytes: int, report: Callable[[str], None]) -> None:
        self._total = total_bytes
        self._report = report
        self._received: dict[int, int] = {}
        self._reported = 0

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        if (received := sum(self._received.values())) >= self._reported + _REPORT_EVERY_BYTES:
            self._show(received)

    def on_transaction_complete(self) -> None:
        self._show(self._total)

    def _show(self, received: int) -> None:
        self._reported = received
        self._report(f"{received / 1e6:.0f} of {self._total / 1e6:.0f} MB")

"""A progress bar that is drawn only on a terminal."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streams.cli.output.console import err

_REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar(label: str, measure: Callable[[], tuple[int, int | None, str]]) -> Iterator[None]:
    """`measure` gives what is done, the total if known, and a note. It is polled, to spare the work."""
    if not err.is_terminal:
        yield
        return
    from rich.progress import Progress, TextColumn

    progress = Progress(
        *Progress.get_default_columns(), TextColumn("{task.fields[note]}"), console=err, transient=True
    )
    task, finished = progress.add_task(label, total=None, note=""), threading.Event()

    def follow() -> None:
        while not finished.wait(_REDRAW_SECONDS):
            done, total, note = measure()
            progress.update(task, completed=done, total=total, note=note)

    with progress:
        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            finished.set()

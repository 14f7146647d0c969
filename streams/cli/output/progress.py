"""Shows how far a slow command has come: as a bar, or as a list of steps."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streams.cli.output.console import err

_REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar(label: str, measure: Callable[[], tuple[int, int | None, str]]) -> Iterator[None]:
    """Draws a bar on a terminal. It polls `measure` for what is done, the total if known, and a note."""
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


@contextmanager
def showing_steps() -> Iterator[Callable[[str], None]]:
    """Yields a function to call as each step begins. `step: detail` updates the step's line."""
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(finished_text="✓"),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=err, disable=not err.is_terminal) as progress:

        def finish_step() -> None:
            for task in progress.task_ids:
                progress.update(task, completed=1)

        def report(text: str) -> None:
            last = progress.tasks[-1] if progress.tasks else None
            if last and last.description.partition(":")[0] == text.partition(":")[0]:
                progress.update(last.id, description=text)
            else:
                finish_step()
                progress.add_task(text, total=1)
            if not err.is_terminal:
                err.print(text)

        yield report
        finish_step()

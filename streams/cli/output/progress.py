"""Shows how far a slow command has come: as a bar, or as a list of steps."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import RenderableType

from streams.cli.output.console import err


@contextmanager
def progress_bar(label: str, measure: Callable[[], tuple[int, int | None, str]]) -> Iterator[None]:
    """Draws a bar on a terminal. It polls `measure` for what is done, the total if known, and a note."""
    if not err.is_terminal:
        yield
        return
    from rich.progress import Progress, TextColumn

    class PollingProgress(Progress):
        def get_renderables(self) -> Iterable[RenderableType]:
            for task in self.task_ids:
                done, total, note = measure()
                self.update(task, completed=done, total=total, note=note)
            return super().get_renderables()

    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[note]}"))
    with PollingProgress(*columns, console=err, transient=True) as progress:
        progress.add_task(label, total=None, note="")
        yield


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

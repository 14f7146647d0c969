"""Shows which slow step a command has reached."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from streams.cli.output.console import err


@contextmanager
def showing_steps() -> Iterator[Callable[[str], None]]:
    """Yields a function to call as each step begins. `step: detail` updates the step's line."""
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
                err.print(text, soft_wrap=True)

        yield report
        finish_step()

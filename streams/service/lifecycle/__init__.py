"""Takes data out again: deletes, rollback, pruning, and withdrawing a pipeline's edges."""

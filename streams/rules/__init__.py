"""Decides what a proposal changes, or why it is refused, from the stored state and the time. No I/O."""

"""Starts, supervises and stops child processes."""

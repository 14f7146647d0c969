"""Two values of an aspect give change events. The events agent and the timeline share these differs."""

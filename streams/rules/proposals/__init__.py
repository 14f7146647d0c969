"""The parts of a proposal that rules read: its checks, conditions, system metadata and draft value."""

"""PATCH: JSON Patch in which an array's elements are addressed by key. See docs/patches.md."""

from streams.model.patching.apply import apply_patch
from streams.model.patching.operations import parse_patch

__all__ = ["apply_patch", "parse_patch"]

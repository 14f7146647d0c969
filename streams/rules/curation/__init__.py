"""Turns people's edits into writes of the aspects that hold them. `apply` is the way in."""

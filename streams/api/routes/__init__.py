"""The HTTP routes. Each module, in any folder here, offers its own as `router`."""

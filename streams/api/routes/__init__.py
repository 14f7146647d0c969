"""Each module, in any folder here, offers its routes as `router`."""

"""Each module offers its routes as `router`."""

"""Each module adds its commands through a `register(app)` function."""

"""Other people's formats give proposals. Pure."""

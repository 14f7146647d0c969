"""Settings that hold a list."""


def split_commas(value: object) -> object:
    """Splits a text at its commas and spaces. Any other value is left for its field to judge."""
    return value.replace(",", " ").split() if isinstance(value, str) else value

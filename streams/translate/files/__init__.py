"""Splits a DataHub file into records, and tells their kinds apart."""

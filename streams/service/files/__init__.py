"""Ingests files of proposals, and exports the catalogue to one."""

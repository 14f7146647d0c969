"""What commands print: tables, JSON, progress and lineage."""

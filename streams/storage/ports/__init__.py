"""What services may ask of the database, and what it guarantees. Start at `unit_of_work`."""

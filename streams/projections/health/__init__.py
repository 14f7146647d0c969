"""Health: what assertions, incidents and contracts say of the entities that they are about."""

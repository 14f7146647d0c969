"""The database, behind ports. Services use `ports`. `sql`, `postgres` and `mysql` implement them."""

"""What is particular to PostgreSQL: connections, migrations, and the queries that only it runs."""

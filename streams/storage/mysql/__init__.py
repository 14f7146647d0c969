"""What is particular to MySQL: connections, its dialect, migrations, and the queries that only it runs."""

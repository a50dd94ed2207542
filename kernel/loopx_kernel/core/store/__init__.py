"""SQLite: the connection, its migrations, and the SQL of the core's tables."""

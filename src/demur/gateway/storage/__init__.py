"""The gateway's database: SQLite for one process, PostgreSQL for several."""

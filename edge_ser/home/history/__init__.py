"""Events, people and listening times, stored in SQLite."""

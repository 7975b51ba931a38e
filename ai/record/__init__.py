"""The database as the record of each turn: its numbered events, its steps, and what it spent."""

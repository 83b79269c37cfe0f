"""Finding runs, and what was done to them before they came here."""

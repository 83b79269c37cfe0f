"""What this app writes and reads back: runs, analyses and their fingerprints."""

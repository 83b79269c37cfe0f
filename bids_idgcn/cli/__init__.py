"""The three commands, their arguments and their logs."""

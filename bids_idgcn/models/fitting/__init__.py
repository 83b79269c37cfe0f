"""One atlas's network: its features, and the ways in which it is fitted."""

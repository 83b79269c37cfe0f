"""From users' tables to each visit's label, site and family."""

"""What a model must not be asked: unlike scans, its own training people, and unfit series."""

"""What every room shares: settings, records, results, errors, atomic files and workers."""

"""Special functions and colour conversion."""

"""Updates of parts of an array, and reductions over segments."""

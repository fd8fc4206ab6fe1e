"""The primitives of the typed graph, a module to a kind."""

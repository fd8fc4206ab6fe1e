"""Solvers, spectra, functions of matrices, and packed diagonals."""

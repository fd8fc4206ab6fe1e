"""Norms, spreads and running sums of exponentials."""

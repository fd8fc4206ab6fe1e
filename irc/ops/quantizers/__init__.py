"""Quantizers with learned or tracked ranges."""

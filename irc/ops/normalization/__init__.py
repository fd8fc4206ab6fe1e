"""BiasAdd and the normalization layers."""

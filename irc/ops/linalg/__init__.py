"""Matrix operators, Fourier transforms and distances."""

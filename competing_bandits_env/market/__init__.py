"""Settings, state and the compiled rules. Depends on NumPy and Numba only."""

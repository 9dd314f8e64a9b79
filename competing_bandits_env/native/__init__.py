"""Numba plumbing. Nothing outside this package imports Numba's internals."""

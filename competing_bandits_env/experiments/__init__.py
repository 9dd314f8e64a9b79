"""Simulations, tournaments, sweeps and the papers' studies."""

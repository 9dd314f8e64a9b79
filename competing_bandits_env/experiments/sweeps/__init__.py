"""Studies: grids of markets and policies, played cell by cell."""

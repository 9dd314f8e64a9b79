"""The classic bandit algorithms, one short file for each family."""

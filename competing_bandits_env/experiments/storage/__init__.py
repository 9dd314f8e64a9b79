"""What every command that writes shares: folders, fingerprints and tables."""

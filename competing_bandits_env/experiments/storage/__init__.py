"""What every command that writes shares: folders, telling one run from another, and tables."""

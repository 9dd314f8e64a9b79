"""PettingZoo, Gymnasium and vector environments: thin views of a batch of games."""

"""Making firms of networks that other libraries trained."""

"""Showing a game: as a picture, in a window, as text or as a GIF."""

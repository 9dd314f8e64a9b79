"""Handling code that users bring: loading, reading, copying and compiling it. It knows nothing of markets."""

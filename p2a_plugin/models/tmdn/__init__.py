"""The trajectory mixture density network."""

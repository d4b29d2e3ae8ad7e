"""Stage 2's checks of prepared data."""

"""Scores, and the tables and pages that show them."""

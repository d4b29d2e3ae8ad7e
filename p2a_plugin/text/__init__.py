"""From English text to timed phones."""

"""A side view of the mouth in motion, as a page or a film."""

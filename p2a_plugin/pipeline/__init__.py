"""The recipe: its options, stages, experiments and studies, and what is out of date."""

"""Everything that is drawn: the report, the corpus check, animations and the model card."""

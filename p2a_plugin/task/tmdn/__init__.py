"""The TMDN's own training, in which every channel's networks learn and stop on their own."""

"""Many trainings from one file: a grid of configs, each with several seeds."""

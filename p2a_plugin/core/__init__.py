"""Records, errors, files and processes, which every other part uses."""

"""The recurrences: compiled for the CPU, and plain for every other device."""

"""Timed phones, phone sets, durations and articulatory measures."""

"""Grading from several views and a weight: features, tables, advice and prices. None of it needs more than NumPy."""

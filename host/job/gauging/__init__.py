"""Measures the objects that a job has named: their poses on the table, and their faults."""

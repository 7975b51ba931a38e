"""Reads users' files: those attached to a question, and the workbooks of batches."""

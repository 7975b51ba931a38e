"""Turns what is stored into a request that any provider accepts and that fits the model."""

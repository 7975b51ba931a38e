"""Turns what is stored into a prompt that any provider accepts and that fits the model."""

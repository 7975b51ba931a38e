"""Flows: named, versioned calculations that other programs call."""

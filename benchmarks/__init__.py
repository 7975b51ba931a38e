"""Measurements, each as a ratio within one run. They need Linux, and a machine with nothing else to do."""

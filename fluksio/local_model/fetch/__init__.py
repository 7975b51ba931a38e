"""The child process that downloads a model and converts it. It runs without Django."""

"""What `fluksio.settings` needs to turn the environment into settings."""

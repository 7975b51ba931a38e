"""The models in Django's admin as a few general tools, which go through the admin's own views."""

"""An assistant for a Django site that acts as the person chatting."""

__version__ = "0.2.0"

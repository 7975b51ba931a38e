"""An assistant for a Django site that acts as the person chatting."""

"""What every layer shares: events, the parts of a message, errors and text. It needs no Django."""

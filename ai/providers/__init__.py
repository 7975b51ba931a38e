"""Sends a prompt to a provider, and gives the answer back as parts. It needs no Django.

`interface` has the types, and `exchange.stream` is the way in. Only an adapter, such as `chat`, knows a
protocol's JSON. The other modules serve every protocol.
"""

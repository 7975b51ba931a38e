"""A shop whose admin uses most of what a ModelAdmin can do. It also has a plain REST API."""

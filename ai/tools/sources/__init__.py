"""Where tools come from. `ai.tools.registry` asks each source for those that the Toolbox lists."""

"""Where tools come from. Each source implements `ai.tools.tool.Source`, and `registry` lists them."""

"""The flows site with a toolbox that must be searched."""

from tests.support.site_settings import *  # noqa: F403

AI_TOOLS = "tests.mcp.searched_tools.toolbox"

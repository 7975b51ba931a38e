from tests.support.site_settings import *  # noqa: F403
from tests.support.site_settings import MIDDLEWARE

AI_TOOLS = "tests.mcp.conformance.site.toolbox"
MIDDLEWARE = ["tests.mcp.conformance.site.with_token", *MIDDLEWARE]

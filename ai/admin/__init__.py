"""The assistant's pages in the Django admin. Threads and messages have none, on purpose."""

from ai.admin import audit, batch, mcp_servers, policies, prices, providers, reports, tokens

__all__ = ["audit", "batch", "mcp_servers", "policies", "prices", "providers", "reports", "tokens"]

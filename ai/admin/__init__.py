"""The assistant's pages in the Django admin. Threads and messages have none, on purpose."""

from ai.admin import audit, batch, policies, prices, providers, reports, tokens

__all__ = ["audit", "batch", "policies", "prices", "providers", "reports", "tokens"]

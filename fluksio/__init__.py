"""The site: accounts and flows, with the assistant."""

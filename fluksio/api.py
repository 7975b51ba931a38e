"""The site's REST API."""

from ninja import NinjaAPI

api = NinjaAPI(title="Fluksio", urls_namespace="api", docs_url=None)

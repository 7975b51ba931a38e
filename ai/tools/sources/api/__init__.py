"""The operations of the site's REST API as tools. Only this package knows OpenAPI."""

"""A host that has the assistant, and its MCP door, at paths of its own."""

from django.urls import include, path

urlpatterns = [path("assistant/", include("ai.urls")), path("tools/mcp/", include("ai.mcp"))]

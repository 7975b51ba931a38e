"""Which models of which admin sites the tools reach, and which of those one user has."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ai.tools.arguments import instead_of
from ai.tools.context import CallContext
from ai.tools.hooks import ToolError
from ai.tools.routes import default_language, site_routes
from ai.tools.sources.admin import describing, pages, reads, writes
from ai.tools.sources.admin.editing import Editor
from ai.tools.sources.admin.pages import Registered
from ai.tools.tool import Tool
from ai.tools.toolbox import AdminModels, Toolbox, matches

_TOOLS = (
    reads.Describe,
    reads.List,
    reads.Count,
    reads.Get,
    writes.Add,
    writes.ChangeRows,
    writes.Delete,
    writes.Action,
)


class AdminSource:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.tools: dict[str, Tool] = {}

    @property
    def is_used(self) -> bool:
        return bool(self.tools)

    def tools_for(self, listed: AdminModels) -> list[Tool]:
        """The same few tools serve every pattern."""
        if not self._sites:
            raise ImproperlyConfigured("the site's URLs include no admin")
        if not any(_is_among(admin.model, listed) for admins in self._sites.values() for admin in admins):
            raise ImproperlyConfigured("no model in the admin matches it; write it like admin:shop.order")
        if self.tools:
            return []
        self.tools = {kind.tool_name: kind() for kind in _TOOLS}
        return list(self.tools.values())

    @cached_property
    def _sites(self) -> dict[Any, list[Any]]:
        """The admin sites in the URLs, each with its ModelAdmins. The assistant's own are left out."""
        sites = dict.fromkeys(
            site for route in site_routes() if (site := getattr(route.view, "admin_site", None))
        )
        models = [model for model in apps.get_models() if model._meta.concrete_model._meta.app_label != "ai"]  # type: ignore[union-attr]
        return {
            site: [site.get_model_admin(model) for model in models if site.is_registered(model)]
            for site in sites
        }

    def _is_listed(self, model: Any) -> bool:
        listed, excluded = self._toolbox.tools, self._toolbox.excluded
        return any(_is_among(model, each) for each in listed) and not any(
            _is_among(model, each) for each in excluded
        )

    def models_for(self, call: CallContext, details: dict[str, str] | None = None) -> dict[str, Registered]:
        """What the admin's front pages list for this user. A second site's is `SITE:shop.order`."""
        if self not in call.memory:
            found: dict[str, Registered] = {}
            for site in self._sites:
                with suppress(ToolError):  # The site's middleware keeps this user out.
                    self._add_site(call, site, found, details)
            call.memory[self] = found
        models: dict[str, Registered] = call.memory[self]
        return models

    def briefing(self, call: CallContext) -> list[str]:
        details: dict[str, str] = {}
        models = self.models_for(call, details)
        return describing.briefing(models, details) if models else []

    def _add_site(
        self, call: CallContext, site: Any, models: dict[str, Registered], details: dict[str, str] | None
    ) -> None:
        def look(request: HttpRequest) -> HttpResponse:
            found = list(self._registered(site, request, models))
            models.update({model.name: model for model in found})
            if details is not None:
                details.update(describing.details_of(found, request))
            return HttpResponse()

        with default_language():
            index = reverse("admin:index", current_app=site.name)
        # Behind the site's own guard, which may want a second factor.
        pages.visit(call, index, lambda request, view: site.admin_view(look)(request))

    def _registered(self, site: Any, request: HttpRequest, taken: Mapping[str, Any]) -> Iterator[Registered]:
        for admin in self._sites[site]:
            if not (self._is_listed(admin.model) and admin.has_module_permission(request)):
                continue
            rights = {right for right, has in admin.get_model_perms(request).items() if has}
            if rights & {"view", "change"} and describing.actions_of(admin, request):
                rights.add("act")
            label = admin.opts.label_lower
            if rights:
                yield Registered(
                    f"{site.name}:{label}" if label in taken else label, admin, frozenset(rights)
                )

    def find(self, call: CallContext, name: str) -> Registered:
        """Models write `Order` or `orders` for `shop.order`. That will do if only one model can be meant."""
        models, wanted = self.models_for(call), name.strip().lower()
        if wanted in models:
            return models[wanted]
        meant = [model for model in models.values() if wanted in _spellings(model)]
        if len(meant) == 1:
            return meant[0]
        advice = instead_of(wanted, [model.name for model in meant] or models)
        raise ToolError(f"This user has no model {name[:64]!r} in the admin ({advice}).")

    def take_back(self, call: CallContext, undo: Mapping[str, Any]) -> None:
        Editor(call, self.find(call, undo["model"])).take_back(undo)


def _is_among(model: Any, listed: object) -> bool:
    return isinstance(listed, AdminModels) and matches(model._meta.label_lower, listed.pattern.lower())


def _spellings(model: Registered) -> set[str]:
    opts = model.admin.opts
    names = {
        opts.model_name,
        f"{opts.model_name}s",
        str(opts.verbose_name).lower(),
        str(opts.verbose_name_plural).lower(),
    }
    return names | {f"{opts.app_label}.{name}" for name in names} | {model.name.lower()}

"""Tells a model which models and fields this user has in the admin."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from django import forms
from django.http import HttpRequest

from ai.tools.context import CallContext
from ai.tools.hooks import ToolError
from ai.tools.sources.admin import cells, listing, pages, submitting
from ai.tools.sources.admin.pages import Registered
from ai.tools.sources.admin.sheets import Section, Sheet
from ai.tools.sources.admin.visible import Visible

_MOST_CHOICES = 25
_BRIEFING_CHARACTERS = 2400
_MOST_MODELS_IN_DETAIL = 12
_KINDS = (
    (forms.ModelMultipleChoiceField, "list of ids"),
    (forms.ModelChoiceField, "id"),
    (forms.MultipleChoiceField, "list of choices"),
    (forms.ChoiceField, "choice"),
    (forms.BooleanField, "boolean"),
    (forms.DateTimeField | forms.SplitDateTimeField, "date and time"),
    (forms.DateField, "date"),
    (forms.TimeField, "time"),
    (forms.IntegerField, "number"),
    (forms.JSONField, "JSON"),
    (forms.FileField, "file, which tools cannot set"),
)


def actions_of(admin: Any, request: HttpRequest) -> dict[str, str]:
    """Without the admin's own for deleting, which `admin_delete` stands for."""
    choices = admin.get_action_choices(request, default_choices=[])
    return {name: cells.plain_text(title) for name, title in choices if name != "delete_selected"}


def described(call: CallContext, model: Registered) -> dict[str, Any]:
    found: dict[str, Any] = {"model": model.name, "may": sorted(model.rights)}
    first = None
    if model.rights & {"view", "change"}:
        about_list, first = listing.read(call, model, _about_list)
        found |= about_list
    pages_to_read = {"page": model.url("change", first)} if first else {}
    for name, url in (
        pages_to_read | ({"for_adding": model.url("add")} if "add" in model.rights else {})
    ).items():
        with suppress(ToolError):
            about = pages.read_page(
                call, url, "adminform", lambda _, context: _about_page(Sheet(model.admin, context))
            )
            found[name] = "the same as page" if about == found.get("page") else about
    return found


def _about_list(page: listing.Listing, rows: Any) -> tuple[dict[str, Any], str | None]:
    visible, own = page.visible, page.own_filters()
    about = {
        "columns": list(visible.columns),
        "has_search": bool(page.page.search_fields),
        "filter_order_or_count_by": visible.paths,
        "other_filters": {name: _choices(getattr(spec, "lookup_choices", ())) for name, spec in own.items()},
        "actions": actions_of(visible.admin, visible.request),
    }
    return about, next((str(row.pk) for row in rows[:1]), None)


def _about_page(sheet: Sheet) -> dict[str, Any]:
    about: dict[str, Any] = _about_section(sheet.main)
    for name, inline in sheet.inlines.items():
        rights = [
            right for right in ("add", "change", "delete") if getattr(inline.page, f"has_{right}_permission")
        ]
        section = next(iter(inline.rows.values()), None) or inline.new_row()
        about.setdefault("inlines", {})[name] = {"may": rights, **_about_section(section)}
    return about


def _about_section(section: Section) -> dict[str, Any]:
    editable = [name for name in section.editable if not cells.is_secret(section.admin.model, name)]
    fields = {name: _about_field(section.form.fields[name]) for name in editable}
    read_only = [name for name in section.read_only if isinstance(name, str) and name in section.shown]
    return {"fields": fields, "read_only": [name for name in read_only if not section.is_secret(name)]}


def _about_field(field: Any) -> dict[str, Any]:
    about: dict[str, Any] = {"type": next((name for kind, name in _KINDS if isinstance(field, kind)), "text")}
    choices = cells.flat_choices(field)
    if isinstance(field, forms.ModelChoiceField):
        queryset: Any = field.queryset
        about["of"], choices = (
            queryset.model._meta.label_lower,
            submitting.offered_rows(field, _MOST_CHOICES + 1),
        )
    extras = {
        "required": field.required,
        "choices": _choices(choices),
        "help": cells.plain_text(field.help_text)[:200],
    }
    return about | {name: value for name, value in extras.items() if value}


def _choices(choices: Any) -> dict[str, str]:
    named = {str(key): cells.plain_text(name) for key, name in choices if key not in (None, "")}
    if len(named) <= _MOST_CHOICES:
        return named
    return dict(list(named.items())[:_MOST_CHOICES]) | {"…": "There are more, which can be given by name."}


def briefing(models: Mapping[str, Registered], details: Mapping[str, str]) -> list[str]:
    """As much as fits: each model's fields, or else the models' names, or else their apps."""
    if len(details) == len(models) and sum(map(len, details.values())) <= _BRIEFING_CHARACTERS:
        return list(details.values())
    if len(names := ", ".join(models)) <= _BRIEFING_CHARACTERS:
        return [f"Models in the admin: {names}"]
    apps = ", ".join(dict.fromkeys(name.partition(".")[0] for name in models))[:_BRIEFING_CHARACTERS]
    return [f"{len(models)} models in the admin, which admin_describe lists, in these apps: {apps}"]


def details_of(models: list[Registered], request: HttpRequest) -> Iterator[tuple[str, str]]:
    """One line for each model, which saves a round of asking. Many would take too long."""
    for model in models if len(models) <= _MOST_MODELS_IN_DETAIL else ():
        admin, line = model.admin, f"Model {model.name}"
        if model.rights & {"view", "change"}:
            visible = Visible(admin, request, admin.get_queryset(request), lambda other: None)
            line += (
                f". Fields: {', '.join(_with_choices(path, visible.field(path)) for path in visible.paths)}"
            )
            if actions := actions_of(admin, request):
                line += f". Actions: {', '.join(actions)}"
        yield model.name, line


def _with_choices(path: str, field: Any) -> str:
    values = [
        str(cells.of_value("", key, [(key, name)]).data) for key, name in getattr(field, "flatchoices", ())
    ]
    return f"{path} ({'|'.join(values)})" if 0 < len(values) <= 8 else path

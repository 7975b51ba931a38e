"""Plain Python functions as tools."""

import inspect
import json
import logging
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

import pydantic
from asgiref.sync import async_to_sync, iscoroutinefunction
from django.core.exceptions import ImproperlyConfigured, ObjectDoesNotExist, PermissionDenied, ValidationError
from django.db.models import Model, QuerySet
from django.http import Http404
from django.utils.functional import Promise
from pydantic_core import to_json

from ai.core.errors import without_text
from ai.core.text import clean_json
from ai.tools.context import CallContext
from ai.tools.hooks import Answer, PartlyDone, ToolError
from ai.tools.schemas import Schema, inline
from ai.tools.tool import Tool
from ai.tools.toolbox import Function
from ai.tools.writes import watching_writes

logger = logging.getLogger(__name__)

_NOT_JSON = (
    "The function ran, but its result cannot be passed on. It must return JSON values, "
    "such as a dict, a list or a queryset's `values()`."
)


class FunctionSource:
    def tools_for(self, listed: Function) -> list[Tool]:
        return [FunctionTool(listed)]


class FunctionTool(Tool):
    def __init__(self, listed: Function) -> None:
        self.function = listed.function
        self._model = _model_of(self.function)
        name = getattr(self.function, "__name__", type(self.function).__name__)
        description = inspect.getdoc(self.function) or name.replace("_", " ").capitalize()
        document = self._model.model_json_schema()
        self._schema = {"properties": {}, **inline(document, document)}
        super().__init__(listed, name=name, description=description, reads=False)

    def whole_schema(self) -> Schema:
        return self._schema

    def check(self, arguments: Any) -> dict[str, Any]:
        valid = super().check(arguments)
        self._typed(valid)
        return valid

    def run(self, call: CallContext, etag: str) -> Answer:
        # No transaction is opened, since on SQLite a slow function would then stall every other writer.
        with watching_writes() as writes:
            try:
                answer = self._answer_to(call)
            except ToolError as error:
                if writes.committed and not self.reads:
                    raise PartlyDone(str(error)) from None
                raise
        if not answer.ok and writes.committed and not self.reads:
            raise PartlyDone(answer.error)
        return answer

    def _answer_to(self, call: CallContext) -> Answer:
        function = async_to_sync(self.function) if iscoroutinefunction(self.function) else self.function
        try:
            returned = function(call.user, **self._typed(call.arguments))
        except PermissionDenied as error:
            return Answer(403, {"detail": str(error) or "This user may not do that."})
        except (Http404, ObjectDoesNotExist) as error:
            return Answer(404, {"detail": str(error) or "Not found."})
        except ValidationError as error:
            return Answer(422, clean_json(getattr(error, "message_dict", error.messages)))
        try:
            data = clean_json(json.loads(to_json(returned, fallback=_plain, inf_nan_mode="null")))
        except (TypeError, ValueError) as error:
            logger.error("The function of the tool %r raised %s", self.name, without_text(error))
            if self.reads:
                raise ToolError(_NOT_JSON) from None
            return Answer(200, {"ok": True, "note": _NOT_JSON})
        return Answer(204 if data is None else 200, data)

    def _typed(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        try:
            values = self._model.model_validate(arguments)
        except pydantic.ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
            raise ToolError(f"Invalid arguments: {'; '.join(faults)}.") from None
        return {str(field.alias): getattr(values, key) for key, field in self._model.model_fields.items()}


def _model_of(function: Callable[..., Any]) -> type[pydantic.BaseModel]:
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise ImproperlyConfigured("a function must take the user as its first parameter")
    fields: dict[str, Any] = {}
    for position, parameter in enumerate(parameters[1:]):
        if parameter.annotation is parameter.empty or parameter.kind not in _NAMED:
            raise ImproperlyConfigured(f"its parameter “{parameter.name}” must be named and have a type")
        default = ... if parameter.default is parameter.empty else parameter.default
        # By alias, since pydantic keeps names such as `json` and `model_config` for itself.
        fields[f"field_{position}"] = (
            _type_of(function, parameter),
            pydantic.Field(default, alias=parameter.name),
        )
    return pydantic.create_model("Arguments", **fields)


_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def _type_of(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    # Resolved one parameter at a time, because the type of `user` is often imported only for type checkers.
    holder = type("Holder", (), {"__annotations__": {"value": parameter.annotation}})
    return get_type_hints(holder, getattr(inspect.unwrap(function), "__globals__", {}), include_extras=True)[
        "value"
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, Promise):
        return str(value)
    if isinstance(value, QuerySet):
        return list(value)
    if isinstance(value, Model):  # Not its fields, since only the site knows which of them the user may see.
        return {"id": value.pk, "name": str(value)}
    raise TypeError(f"A tool must return JSON values, not {type(value).__name__}.")

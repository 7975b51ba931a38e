"""The API's request and response bodies. Models read the requests' descriptions, so those are short."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AliasPath, BaseModel, BeforeValidator, Field, StrictFloat, StrictInt, WithJsonSchema

from .engine import limits, nodes, values
from .models import LARGEST_NUMBER

Name = Annotated[str, Field(max_length=limits.NAME_CHARACTERS)]
Names = Annotated[list[Name], Field(max_length=limits.REQUIRES)]
Description = Annotated[str | None, Field(max_length=1000)]
Number = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):  # Otherwise `true` would publish version 1.
        raise ValueError("give a version's number")
    return value


Chosen = Annotated[int, BeforeValidator(_not_boolean)]

# These schemas are not enforced. A draft with an unknown type or wrong params is saved, with `issues`.
InputType = Annotated[Name, WithJsonSchema({"type": "string", "description": " | ".join(values.TYPES)})]
NodeType = Annotated[Name, WithJsonSchema({"type": "string", "description": " | ".join(nodes.TYPES)})]
_ROW = {
    "type": "object",
    "properties": {
        "when": {"type": "string", "description": "A condition. Leave it out in the last row for all else"},
        "then": {
            "type": ["string", "number", "boolean"],
            "description": "An expression: 'text' needs quotes",
        },
    },
}
_PARAMS = {
    "expression": {"type": "string", "description": "For a formula"},
    "rows": {"type": "array", "items": _ROW, "description": "For a table. The first match wins"},
    "template": {"type": "string", "description": "For a template: text with {{ expression }} places"},
}
Params = Annotated[dict[str, Any], WithJsonSchema({"type": "object", "properties": _PARAMS})]


class FlowInput(BaseModel):
    name: Name
    type: InputType
    default: Any = Field(None, description="Makes the input optional")
    description: Description = None


class FlowNode(BaseModel):
    id: Name
    type: NodeType
    requires: Names = Field(default_factory=list, description="Worked out if left out")
    params: Params = {}
    description: Description = None


class FlowDocument(BaseModel):
    title: str = Field(max_length=200)
    description: Description = None
    inputs: list[FlowInput] = Field([], max_length=limits.INPUTS)
    nodes: list[FlowNode] = Field(max_length=limits.NODES)
    outputs: Names = Field(description="Ids of the nodes that callers get")


class FlowToSave(FlowDocument):
    version: Chosen | None = Field(None, description="The version last read. Leave it out for a new flow")

    def document(self) -> dict[str, Any]:
        return self.model_dump(exclude={"version"}, exclude_none=True)


# Allow numbers, because a model that is constrained to a string writes ":12" when it means 12.
Piece = Annotated[str | StrictInt | StrictFloat, WithJsonSchema({"type": ["string", "number"]})]


class FlowEdit(BaseModel):
    old: Piece
    new: Piece


class FlowRunRequest(BaseModel):
    inputs: dict[str, Any] = {}
    version: Chosen | None = Field(None, description="Only for a draft.")


class FlowVersionChoice(BaseModel):
    version: Chosen


class FlowUndoRequest(BaseModel):
    revision: Number


class FlowIssue(BaseModel):
    at: str = Field(description="The input, node or output at fault, or empty")
    detail: str


class FlowState(BaseModel, from_attributes=True):
    version: int
    published: int | None
    deleted: bool


class FlowStanding(BaseModel):
    name: str
    version: int
    published: int | None
    issues: list[FlowIssue]


class FlowAnswer(FlowDocument, FlowStanding):
    pass


class FlowEdited(FlowStanding):
    detail: str
    diff: str


class FlowSummary(BaseModel, from_attributes=True):
    name: str = Field(validation_alias=AliasPath("flow", "name"))
    title: str
    description: str
    version: int = Field(validation_alias="number")
    published: int | None = Field(validation_alias=AliasPath("flow", "published"))


class FlowPage(BaseModel):
    count: int
    next: str | None
    data: list[FlowSummary]


class FlowStep(BaseModel):
    id: str
    type: str
    value: Any
    row: int | None = Field(None, description="For a table, the row that matched, counted from 1")


class FlowRun(BaseModel):
    version: int
    outputs: dict[str, Any]
    trace: list[FlowStep]


class FlowVersion(BaseModel, from_attributes=True):
    version: int = Field(validation_alias="number")
    title: str
    author: Annotated[str | None, BeforeValidator(lambda user: user and user.get_username())]
    through_assistant: bool
    restored_from: int | None
    created: datetime


class FlowVersionPage(BaseModel):
    next: str | None
    data: list[FlowVersion]


class FlowRevision(BaseModel):
    action: str
    before: FlowState
    after: FlowState
    diff: str = Field(description="Of the published version for a publish, otherwise of the newest")

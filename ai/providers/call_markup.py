"""The tokens that model families write around a call. A new family is mostly a few more of them."""

import re
from collections.abc import Collection

# These say that a call follows.
MARKERS = (
    *("<tool_call>", "<tool_calls>", "<function_call>", "<function_calls>", "<TOOLCALL>", "```tool_call"),
    *("<function=", '<function name="', '<invoke name="', "<seed:tool_call>", "<minimax:tool_call>"),
    *("<|python_tag|>", "<|python_start|>"),  # Llama.
    "[TOOL_CALLS]",  # Mistral.
    *("<|tool_call|>", "<|tool_calls|>", "<|tool_call_start|>"),  # Granite, Phi, LFM.
    *("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>", "<｜tool▁call▁begin｜>function<｜tool▁sep｜>"),
    *("<|tool_calls_section_begin|>", "<|tool_call_begin|>"),  # Kimi.
    *("<|channel|>commentary to=", "<|channel|>analysis to=", "<|start|>assistant to="),  # Harmony.
    "<|START_ACTION|>",  # Command.
    "```tool_code",  # Gemma.
)
# These may come before a call, and before other things too.
OPENINGS = (*MARKERS, "[", "```", "```json", "```JSON", "```xml", "<tools>", "<|start|>assistant")

AFTER_NAME = (
    *(">", '">', "=", "[ARGS]", "<｜tool▁sep｜>", "<|tool_call_argument_begin|>", "```json"),
    *("<|channel|>commentary", "<|constrain|>", "json", "<|message|>"),
)
# Each way to begin a parameter, with what ends its name and what ends its value.
PARAMETERS = {
    "<parameter=": (">", "</parameter>"),
    '<parameter name="': ('">', "</parameter>"),
    "<arg_key>": ("<arg_value>", "</arg_value>"),
}

ENDINGS = (
    *("]", ",", ";", "</function>", "</invoke>", "</tools>", "</seed:tool_call>", "</minimax:tool_call>"),
    *("</tool_call>", "</tool_calls>", "</function_call>", "</function_calls>", "</TOOLCALL>"),
    *("<|python_end|>", "<|/tool_call|>", "<|/tool_calls|>", "<|tool_call_end|>", "<|END_ACTION|>"),
    *("<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>", "<|tool_calls_section_end|>", "<|call|>"),
    *("<|eom_id|>", "<|eot_id|>", "<|im_end|>", "<|end|>", "<|end_of_text|>", "</s>"),
)

# The keys of a call that is written as JSON.
NAME_KEYS = ("name", "tool", "tool_name", "function")
ARGUMENT_KEYS = ("arguments", "parameters", "args")
WRAPPER_KEYS = ("function", "function_call", "tool_call", "tool_calls")
KEYS = frozenset((*NAME_KEYS, *ARGUMENT_KEYS, *WRAPPER_KEYS, "type", "id", "index", "tool_call_id"))

MAX_NAME = 256

_TOKEN = r"<[^<>]*>|\[[A-Z_]+\]|[\s\"'`]"
# Only the namespaces that chat templates add are skipped. Another may belong to a tool that was not offered.
_BEFORE = re.compile(
    rf"(?:<\|channel\|>\w*|{_TOKEN}|assistant\b|to=|function=|(?:functions?|tools?|default_api|call)[./:]+)*+"
)
_AFTER = re.compile(
    rf"(?:{_TOKEN}|</?[\w|]*|>|\(\)|:\d+|commentary|(?<=[\s>])(?:analysis|final|json|code))*+"
)


def offered_name(name: str, offered: Collection[str]) -> str | None:
    """The tool that `name` spells in full, with only markup around it. A near miss is no match."""
    if name in offered:
        return name
    if len(name) > MAX_NAME:
        return None
    matches = (
        tool
        for tool in offered
        for found in re.finditer(re.escape(tool), name)
        if _BEFORE.fullmatch(name, 0, found.start())
        and _AFTER.fullmatch(name, found.end())
        and not name.endswith("<|channel|>", 0, found.start())
    )
    return max(matches, key=len, default=None)

"""The tokens that model families write around a call. A new family is mostly a few more of them."""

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

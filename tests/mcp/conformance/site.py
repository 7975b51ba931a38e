"""The tools that the protocol's conformance suite calls by name, and the token that it cannot send."""

import os

from ai.tools import Function, Toolbox, ToolError


def _tool(name, result="Done.", **options):
    def run(user, message: str = ""):
        if isinstance(result, Exception):
            raise result
        return result

    return Function(run, name=name, description="For the conformance suite.", **options)


toolbox = Toolbox(
    _tool("test_simple_text", reads=True),
    _tool("test_error_handling", ToolError("This tool always fails."), reads=True),
    _tool("test_elicitation"),
    _tool("test_streaming_elicitation"),
    _tool("test_logging_tool", reads=True),
    _tool("test_input_required_result_elicitation"),
    _tool("test_input_required_result_request_state", "state-ok"),
    _tool("test_input_required_result_tampered_state"),
)


def with_token(get_response):
    def respond(request):
        request.META["HTTP_AUTHORIZATION"] = f"Bearer {os.environ['CONFORMANCE_TOKEN']}"
        return get_response(request)

    return respond

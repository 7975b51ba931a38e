"""Runs llama.cpp's server from the xllamacpp wheel: `python llama.py [OPTIONS_AS_JSON]`.

Without options it only checks that llama.cpp can run here. It is a script, and imports nothing of the site.
"""

import json
import os
import sys
import threading
from typing import Any

_NOT_INSTALLED = (
    "xllamacpp is not installed. It comes with fluksio-assistant[local], on Linux (x86-64 and Arm64), "
    "macOS 13 or later, and Windows (x86-64)"
)


def _load() -> Any:
    try:
        import xllamacpp
    except ModuleNotFoundError:
        sys.exit(_NOT_INSTALLED)
    except ImportError as error:
        remedy = ". Install the system's package libgomp1 or libgomp" if "libgomp" in str(error) else ""
        sys.exit(f"{error}{remedy}")
    # This runs llama.cpp's own code, so a CPU that is too old for it fails here.
    print(xllamacpp.get_system_info(), flush=True)
    return xllamacpp


def _parameters(xllamacpp: Any, options: dict[str, Any]) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path, params.model_alias = options["weights"], {options["name"]}
    params.hostnames, params.port = ["127.0.0.1"], options["port"]
    params.api_keys = [os.environ["LLAMA_API_KEY"]]
    params.ui = params.endpoint_slots = False
    params.offline = True
    params.n_ctx, params.n_parallel = options["context_tokens"], 1
    params.cache_ram_mib = 512  # Limit the prompt cache, which would otherwise grow to 8 GiB.
    params.use_jinja, params.chat_template = True, options["template"]
    # Thinking is off, because on a CPU it delays the first word by minutes.
    params.enable_reasoning, params.default_template_kwargs = 0, {"enable_thinking": "false"}
    if not options["parses_thinking"]:
        params.reasoning_format = xllamacpp.common_reasoning_format.COMMON_REASONING_FORMAT_NONE
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads, cpu.poll = options["threads"], 0
    return params


def main(arguments: list[str]) -> None:
    xllamacpp = _load()
    if arguments:
        params = _parameters(xllamacpp, json.loads(arguments[0]))
        _server = xllamacpp.Server(params)  # The server runs on its own threads while it is referenced.
        threading.Event().wait()


if __name__ == "__main__":
    main(sys.argv[1:])

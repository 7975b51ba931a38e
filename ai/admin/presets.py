"""The addresses of common providers, from their documentation."""

from typing import NamedTuple


class Preset(NamedTuple):
    name: str
    address: str
    context_tokens: int | None = None


AZURE_PLACEHOLDER = "YOUR-RESOURCE"

PRESETS = {
    "openai": Preset("OpenAI", "https://api.openai.com/v1"),
    "anthropic": Preset("Anthropic", "https://api.anthropic.com/v1"),
    "gemini": Preset("Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "azure": Preset("Azure OpenAI", f"https://{AZURE_PLACEHOLDER}.openai.azure.com/openai/v1"),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1"),
    "groq": Preset("Groq", "https://api.groq.com/openai/v1"),
    "mistral": Preset("Mistral", "https://api.mistral.ai/v1"),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com"),
    "xai": Preset("xAI", "https://api.x.ai/v1"),
    "together": Preset("Together", "https://api.together.ai/v1"),
    # Ollama silently cuts a prompt that is too long, so its context size cannot be learned from errors.
    "ollama": Preset("Ollama", "http://localhost:11434/v1", context_tokens=4096),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1"),
    "llamacpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1"),
    "vllm": Preset("vLLM", "http://127.0.0.1:8000/v1"),
    "litellm": Preset("LiteLLM", "http://localhost:4000/v1"),
}

"""What is particular to each service, as data."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Service:
    name: str
    api: Literal["openai", "anthropic", "ollama"] = "openai"
    url: str | None = None
    url_variable: str | None = None
    key_variables: tuple[str, ...] = ()
    needs_key: bool = True
    # A header that takes the key, besides the API's usual one.
    key_header: str | None = None
    # The domains that are the vendor's own, and the API's path on them.
    domains: tuple[str, ...] = ()
    path: str = ""
    reports_cost: bool = False
    # Some servers silently ignore `max_completion_tokens`, and those that need it say so.
    cap_name: str = "max_tokens"
    gives_logprobs: bool = True
    takes_schema: bool = True
    # Optional parameters and levels of effort that its API does not have.
    lacks: tuple[str, ...] = ()
    extra_body: dict[str, object] = field(default_factory=dict)


COMPATIBLE = Service("openai", key_variables=("OPENAI_API_KEY",), needs_key=False)

SERVICES = {
    service.name: service
    for service in [
        Service(
            "openai",
            url="https://api.openai.com",
            url_variable="OPENAI_BASE_URL",
            key_variables=("OPENAI_API_KEY",),
            domains=("api.openai.com",),
            path="/v1",
            cap_name="max_completion_tokens",
        ),
        Service(
            "azure",
            url_variable="AZURE_OPENAI_ENDPOINT",
            key_variables=("AZURE_OPENAI_API_KEY",),
            key_header="api-key",
            domains=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
            path="/openai/v1",
            cap_name="max_completion_tokens",
        ),
        Service(
            "deepseek",
            url="https://api.deepseek.com",
            key_variables=("DEEPSEEK_API_KEY",),
            domains=("api.deepseek.com",),
            takes_schema=False,
        ),
        Service(
            "gemini",
            url="https://generativelanguage.googleapis.com",
            key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            domains=("generativelanguage.googleapis.com",),
            path="/v1beta/openai",
            gives_logprobs=False,
        ),
        Service(
            "openrouter",
            url="https://openrouter.ai",
            key_variables=("OPENROUTER_API_KEY",),
            domains=("openrouter.ai",),
            path="/api/v1",
            reports_cost=True,
            # Or it would cut the middle out of a prompt that is too long for a small context.
            extra_body={"plugins": [{"id": "context-compression", "enabled": False}]},
        ),
        Service(
            "anthropic",
            api="anthropic",
            url="https://api.anthropic.com",
            url_variable="ANTHROPIC_BASE_URL",
            key_variables=("ANTHROPIC_API_KEY",),
            domains=("api.anthropic.com",),
            lacks=("temperature", "minimal"),
            gives_logprobs=False,
        ),
        Service(
            "ollama",
            api="ollama",
            url="http://127.0.0.1:11434",
            url_variable="OLLAMA_HOST",
            key_variables=("OLLAMA_API_KEY",),
            needs_key=False,
            cap_name="num_predict",
        ),
    ]
}

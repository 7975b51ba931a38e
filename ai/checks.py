"""System checks. Each names one thing that the host site lacks, or one bad setting, and its fix."""

from django.conf import settings
from django.core import checks
from django.core.checks import CheckMessage

from ai.diagnosis import host_checks, setting_checks


@checks.register("ai")
def check_host(**kwargs: object) -> list[CheckMessage]:
    return host_checks.findings()


@checks.register("ai")
def check_settings(**kwargs: object) -> list[CheckMessage]:
    return setting_checks.findings()


@checks.register("ai")
def check_tools(**kwargs: object) -> list[CheckMessage]:
    from ai.diagnosis import tool_checks

    return tool_checks.findings(thorough=False) if _has_urls() else []


@checks.register("ai", deploy=True)
def check_tools_of_a_large_api(**kwargs: object) -> list[CheckMessage]:
    from ai.diagnosis import tool_checks

    return tool_checks.findings(thorough=True) if _has_urls() and tool_checks.is_large() else []


def _has_urls() -> bool:
    return bool(getattr(settings, "ROOT_URLCONF", None))

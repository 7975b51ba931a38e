"""Filters for the flow pages."""

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from fluksio.flows import display
from fluksio.flows.engine.expressions import RESERVED, Token, scan

register = template.Library()
register.filter("as_json", display.shown)


@register.filter
def highlighted(source: str) -> SafeString:
    html, copied = [], 0
    for token in scan(source):
        if colour := _colour(token):
            html.append(
                format_html('{}<span class="{}">{}</span>', source[copied : token.start], colour, token.text)
            )
            copied = token.start + len(token.text)
    return SafeString("".join(html) + escape(source[copied:]))


def _colour(token: Token) -> str:
    if token.kind == "literal":
        return "flow-number" if token.text[0].isdigit() else "flow-text"
    return "flow-keyword" if token.text in RESERVED else ""

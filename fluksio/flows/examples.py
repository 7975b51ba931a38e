"""The flows that a new site starts with."""

from typing import Any


def _formula(name: str, requires: list[str], expression: str) -> dict[str, Any]:
    return {"id": name, "type": "formula", "requires": requires, "params": {"expression": expression}}


def _template(name: str, requires: list[str], template: str) -> dict[str, Any]:
    return {"id": name, "type": "template", "requires": requires, "params": {"template": template}}


def _table(name: str, requires: list[str], *rows: tuple[str, str], otherwise: str) -> dict[str, Any]:
    listed = [{"when": when, "then": then} for when, then in rows] + [{"then": otherwise}]
    return {"id": name, "type": "table", "requires": requires, "params": {"rows": listed}}


SHIPPING_PRICE = {
    "title": "Shipping price",
    "description": "What a parcel from Germany costs to send, in euros. Large orders in Europe ship free.",
    "inputs": [
        {"name": "weight_kg", "type": "number"},
        {"name": "country", "type": "text", "default": "DE", "description": "A two-letter code, such as FR"},
        {"name": "order_total", "type": "number", "default": 0, "description": "The goods' value in euros"},
        {"name": "express", "type": "boolean", "default": False},
    ],
    "nodes": [
        _table(
            "zone",
            ["country"],
            ("upper(country) == 'DE'", "'home'"),
            ("upper(country) in ['AT', 'BE', 'DK', 'ES', 'FR', 'IT', 'NL', 'PL', 'SE']", "'europe'"),
            otherwise="'world'",
        ),
        _table(
            "standard",
            ["zone", "weight_kg", "order_total"],
            ("zone != 'world' and order_total >= 100", "0"),
            ("zone == 'home' and weight_kg <= 2", "4.90"),
            ("zone == 'home'", "4.90 + ceil(weight_kg - 2) * 0.80"),
            ("zone == 'europe'", "9.90 + ceil(weight_kg) * 1.50"),
            otherwise="19.90 + ceil(weight_kg) * 4",
        ),
        _formula("price", ["standard", "express"], "round(standard + (express ? 12 : 0), 2)"),
    ],
    "outputs": ["price", "zone"],
}

TICKET_ROUTING = {
    "title": "Ticket routing",
    "description": "Which team gets a support ticket, and how soon they should answer.",
    "inputs": [
        {"name": "subject", "type": "text"},
        {"name": "plan", "type": "text", "default": "free", "description": "free, pro or enterprise"},
    ],
    "nodes": [
        _formula("words", ["subject"], "lower(subject)"),
        _table(
            "team",
            ["words"],
            ("some(['outage', 'is down', 'data loss'], contains(words, #))", "'on-call'"),
            ("some(['invoice', 'refund', 'payment'], contains(words, #))", "'billing'"),
            ("some(['password', 'sign in', 'login'], contains(words, #))", "'accounts'"),
            otherwise="'support'",
        ),
        _table(
            "hours",
            ["team", "plan"],
            ("team == 'on-call'", "1"),
            ("plan == 'enterprise'", "4"),
            ("plan == 'pro'", "8"),
            otherwise="48",
        ),
        _template("note", ["team", "hours"], "Sent to {{ team }}. Expect an answer within {{ hours }} h."),
    ],
    "outputs": ["team", "hours", "note"],
}

TEMPERATURE = {
    "title": "Temperature conversion",
    "description": "A temperature in Celsius, as Fahrenheit and Kelvin.",
    "inputs": [{"name": "celsius", "type": "number"}],
    "nodes": [
        _formula("fahrenheit", ["celsius"], "celsius * 1.8 + 32"),
        _formula("kelvin", ["celsius"], "celsius + 273.15"),
    ],
    "outputs": ["fahrenheit", "kelvin"],
}

EXAMPLES: dict[str, dict[str, Any]] = {
    "shipping-price": SHIPPING_PRICE,
    "temperature": TEMPERATURE,
    "ticket-routing": TICKET_ROUTING,
}

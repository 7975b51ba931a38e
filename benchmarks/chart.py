"""Added latency against live chats, as SVG with both axes logarithmic."""

import math

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 680, 340, 70, 580, 45, 290
_LEVELS = {1: "1 ms", 10: "10 ms", 100: "100 ms", 1000: "1 s", 10_000: "10 s", 100_000: "100 s"}
_COLOURS = ("#6b7280", "#c2410c", "#1d4ed8")
_TITLE = "Latency that the server adds to a piece (p99)"


def latency_by_load(lines: dict[str, dict[int, float]]) -> str:
    loads = list(next(iter(lines.values())))
    x = {load: round(_LEFT + (_RIGHT - _LEFT) * place / (len(loads) - 1)) for place, load in enumerate(loads)}
    parts = [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>', _text(_LEFT, 24, _TITLE, "start")]
    for milliseconds, label in _LEVELS.items():
        parts.append(f'<path d="M{_LEFT} {_y(milliseconds)}H{_RIGHT}" stroke="#e5e7eb"/>')
        parts.append(_text(_LEFT - 10, _y(milliseconds) + 4, label, "end"))
    parts.append(f'<path d="M{_LEFT} {_y(250)}H{_RIGHT}" stroke="#111" stroke-dasharray="4 4"/>')
    parts.append(_text(_LEFT + 4, _y(250) - 5, "250 ms", "start"))
    parts += [_text(x[load], _BOTTOM + 22, f"{load} chats", "middle") for load in loads]
    label_y = -math.inf
    for colour, (name, line) in sorted(
        zip(_COLOURS, lines.items(), strict=True), key=lambda each: -each[1][1][loads[-1]]
    ):
        points = " ".join(f"{x[load]},{_y(line[load])}" for load in loads)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
        label_y = max(label_y + 16, _y(line[loads[-1]]) + 4)  # Labels never overlap.
        parts.append(_text(_RIGHT + 8, label_y, name, "start", colour))
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}"'
    return "\n".join([f'<svg {frame} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])


def _y(milliseconds: float) -> int:
    return round(_BOTTOM - (_BOTTOM - _TOP) * math.log10(max(milliseconds, 1)) / math.log10(max(_LEVELS)))


def _text(x: float, y: float, text: str, anchor: str, colour: str = "#111") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{text}</text>'

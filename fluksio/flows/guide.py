"""What a model reads before it writes a flow. The tests run the examples, and everything in backticks."""

LANGUAGE = """\
Input names and node ids are like unit_price. Expressions are not Python or JavaScript:
- Exact decimals: `(a + b) * 2 / 4 - a % 2`, `a ^ 0.5`, `round(a, 2)`, `floor(a)`, `ceil(a)`, `abs(a)`, \
`max([a, b])`, `min([a, b])`
- Logic: `a >= 1 and (b != 2 or not (a == b))`, `a > b ? 'big' : 'small'`, `a in [1..5]`, \
`s in ['x', 'y']`, `true`
- Text: `s + ': ' + string(a)`, `number('1.5')`, `lower(s)`, `upper(s)`, `trim(s)`, `len(s)`, \
`contains(s, 'x')`, `startsWith(s, 'x')`, `matches(s, '^[0-9]+$')`, `split(s, ',')`
- Lists and objects, with # for the item: `items[0].price`, `order.discount ?? 0`, `{total: a}`, \
`sum(map(items, #.price))`, `filter(items, #.price > 5)`, `some(items, #.price > 5)`, \
`all(items, #.price > 5)`, `avg([a, b])`, `len(items)`
- Dates are text: `d('2026-03-01').diff('2026-01-01', 'day')`, \
`d('2026-01-01').add(3, 'day').format('%Y-%m-%d')`, `d().year()`
Division by zero, a null result and a table with no matching row are errors."""

EXAMPLE = {
    "name": "parking-fee",
    "title": "Parking fee",
    "inputs": [{"name": "hours", "type": "number"}, {"name": "vehicle", "type": "text", "default": "car"}],
    "nodes": [
        {"id": "fee", "type": "formula", "params": {"expression": "hours * (vehicle == 'bus' ? 6 : 2.5)"}},
        {
            "id": "deck",
            "type": "table",
            "params": {"rows": [{"when": "hours >= 8", "then": "'roof'"}, {"then": "'ground'"}]},
        },
    ],
    "outputs": ["fee", "deck"],
}

GUIDE = {
    "language": LANGUAGE,
    "steps": "Call save_flow now, with as few nodes as will do. Then mend any issues in its answer.",
    "example": EXAMPLE,
}

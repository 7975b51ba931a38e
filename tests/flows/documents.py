"""Short ways to write flow documents."""


def formula(name, expression, *requires):
    return node(name, "formula", {"expression": expression}, *requires)


def table(name, rows, *requires):
    return node(name, "table", {"rows": rows}, *requires)


def template(name, text, *requires):
    return node(name, "template", {"template": text}, *requires)


def node(name, kind, params, *requires):
    return {"id": name, "type": kind, "requires": list(requires), "params": params}


def flow(*nodes, outputs=None, title="A test", **inputs):
    """Each keyword is an input's type, or its type and default. The last node is the output unless told."""
    declared = [
        {"name": name, "type": kind}
        if isinstance(kind, str)
        else {"name": name, "type": kind[0], "default": kind[1]}
        for name, kind in inputs.items()
    ]
    outputs = [nodes[-1]["id"]] if outputs is None else outputs
    return {"title": title, "inputs": declared, "nodes": list(nodes), "outputs": outputs}


def constant(number):
    return flow(formula("out", str(number)))


ENDLESS = "len(filter([1..9000], len(filter([1..9000], sum(map([1..20], #)) < 0)) > 0))"

"""A large API in the usual style of REST framework: 1,000 operations, and hundreds of filters on a list."""

from django.http import JsonResponse
from django.urls import path

NAMES = ["device", "device-type", "device-bay-template", "rack", "site", "ip-address", "virtual-machine"]
NAMES += [
    f"{kind}-{part}"
    for kind in "abcdefghijklm"
    for part in ("pump", "valve", "gauge", "hose", "tank", "seal")
]
NAMES += [f"{kind}-{part}" for kind in "nopqrstuvwxyz" for part in ("belt", "gear", "shaft")] + ["cable"]
FIELDS = ["name", "status", "site", "serial", *(f"extra_{n}" for n in range(36))]
TEXT = {"type": "string"}


def _row(number):
    site = {"id": 1 + number % 2, "name": f"Site {number % 2}", "url": "https://example.com/1/", "slug": "s"}
    status = {"value": "active", "label": "Active"}
    extras = {name: f"{name} of row {number}" for name in FIELDS[4:]}
    return {"id": number, "name": f"dev-{number}", "status": status, "site": site, "serial": None, **extras}


def collection(request):
    if request.GET.get("limit"):
        rows = [_row(number) for number in range(int(request.GET["limit"]))]
        return JsonResponse({"count": 999, "next": "/depot/?page=2", "results": rows})
    return JsonResponse({"query": request.GET.dict(), "body": request.body.decode()})


def _paths(name):
    prefix, row = f"depot_{name.replace('-', '_')}s", {"properties": dict.fromkeys(["id", *FIELDS], TEXT)}
    lookups = [
        f"{field}{ending}" for field in FIELDS for ending in ("", "__n", "__ic", "__gt", "__lt", "__empty")
    ]
    filters = [{"in": "query", "name": each, "schema": {"type": "array", "items": TEXT}} for each in lookups]
    filters.append({"in": "query", "name": "limit", "schema": {"type": "integer"}})

    def operation(verb, body=None, **more):
        content = {"requestBody": {"content": {"application/json": {"schema": body}}}} if body else {}
        return {"operationId": f"{prefix}_{verb}", **content, **more}

    many = {"type": "array", "items": row}
    yield (
        f"/depot/{name}s/",
        {
            "get": operation("list", parameters=filters),
            "post": operation("create", row),
            "patch": operation("bulk_partial_update", many),
            "delete": operation("bulk_destroy", many),
        },
    )
    yield (
        f"/depot/{name}s/{{id}}/",
        {
            "get": operation("retrieve"),
            "put": operation("update", row),
            "patch": operation("partial_update", row),
            "delete": operation("destroy"),
        },
    )


document = {"paths": {address: methods for name in NAMES for address, methods in _paths(name)}}
urlpatterns = [path(f"depot/{name}s/", collection) for name in NAMES]
urlpatterns += [path(f"depot/{name}s/<id>/", lambda request, id: JsonResponse(_row(1))) for name in NAMES]

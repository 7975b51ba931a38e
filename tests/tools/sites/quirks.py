"""APIs over the shop's models whose writes do something other than their addresses suggest."""

from django.shortcuts import get_object_or_404
from django.urls import include, path
from ninja import NinjaAPI, Schema, Status
from ninja.errors import HttpError
from ninja.security import django_auth
from rest_framework import routers, serializers

from tests.shop.api import Rows
from tests.shop.models import Coupon, Customer, Sample, Tag


class TagSerializer(serializers.ModelSerializer):
    class Meta:
        model, fields = Tag, ["id", "name"]

    def create(self, values):
        tag = Tag.objects.get_or_create(**values)[0]
        Customer.objects.get_or_create(pk=tag.pk, name="Log")  # Another table's new row, with the same id.
        return tag


class Tags(Rows):
    queryset, serializer_class = Tag.objects.all(), TagSerializer


class NamingSerializer(serializers.ModelSerializer):
    customer = serializers.StringRelatedField()
    customer_id = serializers.PrimaryKeyRelatedField(
        source="customer", queryset=Customer.objects.all(), write_only=True, required=False, allow_null=True
    )

    class Meta:
        model, fields = Sample, ["id", "word", "count", "customer", "customer_id"]

    def update(self, sample, values):
        return super().update(sample, {"count": len(values.get("word", ""))} | values)


class Samples(Rows):
    queryset, serializer_class = Sample.objects.all(), NamingSerializer


class CouponSerializer(serializers.ModelSerializer):
    class Meta:
        model, fields = Coupon, ["title", "slug"]

    def validate_slug(self, slug):
        return slug.lower()


class Coupons(Rows):
    queryset, serializer_class, lookup_field = Coupon.objects.all(), CouponSerializer, "slug"


class ClientIn(Schema):
    name: str
    rating: int = 3
    city: str | None = None


class ClientOut(ClientIn):
    id: int


api = NinjaAPI(auth=django_auth, urls_namespace="quirks")
MEMOS = {}


@api.post("/clients", response=list[ClientOut], operation_id="add_clients")
def add_clients(request, clients: list[ClientIn], upsert: bool = False):
    old = list(Customer.objects.filter(name__in=[each.name for each in clients]))
    if upsert:
        rows = [Customer(pk=each.pk, name=each.name) for each in old]
        return Customer.objects.bulk_create(
            rows, update_conflicts=True, update_fields=["name"], unique_fields=["id"]
        )
    names = {each.name for each in clients} - {each.name for each in old}
    return old + Customer.objects.bulk_create(Customer(name=name) for name in names)


@api.get("/clients/{id}", response=ClientOut)
def read_client(request, id: int):
    return get_object_or_404(Customer, pk=id)


@api.put("/clients/{id}", response=ClientOut, operation_id="put_client")
def put_client(request, id: int, client: ClientIn):
    Customer.objects.filter(pk=id).update(**client.dict() | {"city": client.city or ""})
    return Customer.objects.get(pk=id)


@api.delete("/clients/{id}")
def delete_client(request, id: int):
    Customer.objects.filter(pk=id).delete()


@api.post("/memos", response={200: ClientOut, 201: ClientOut}, operation_id="add_memo")
def add_memo(request, memo: ClientIn):
    """Kept outside the database, one for each user and under that user's id."""
    status = 200 if request.user.pk in MEMOS else 201
    return Status(status, MEMOS.setdefault(request.user.pk, {"id": request.user.pk, "name": memo.name}))


@api.get("/memos/{id}", response=ClientOut, operation_id="read_memo")
def read_memo(request, id: int):
    if id not in MEMOS:
        raise HttpError(404, "No such memo.")
    return MEMOS[id]


@api.delete("/memos/{id}")
def delete_memo(request, id: int):
    del MEMOS[id]


router = routers.SimpleRouter()
router.register("tags", Tags)
router.register("samples", Samples)
router.register("coupons", Coupons)
urlpatterns = [path("quirks/", include(router.urls)), path("quirks/", api.urls)]

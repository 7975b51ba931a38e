"""A REST framework API as people write them, with no code for the assistant."""

from decimal import Decimal

from drf_spectacular.utils import extend_schema
from rest_framework import authentication, permissions, routers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.response import Response

from .admin import SAVES
from .models import Customer, Order, Sample


class OrderSerializer(serializers.ModelSerializer):
    discount = serializers.DecimalField(
        8, 2, min_value=Decimal("0.01"), coerce_to_string=False, write_only=True, required=False
    )

    class Meta:
        model, read_only_fields = Order, ["total"]
        fields = ["id", "customer", "status", "due", "gift", "note", "total", "discount"]


class OrderItem(serializers.Serializer):
    id = serializers.IntegerField()
    status = serializers.ChoiceField(Order.status.field.choices, required=False)
    note = serializers.CharField(required=False)


class CustomerSerializer(serializers.ModelSerializer):
    class Meta:
        model, fields = Customer, ["id", "name", "city"]


class SampleSerializer(serializers.ModelSerializer):
    class Meta:
        model, exclude = Sample, ["paper"]


class Rows(viewsets.ModelViewSet):
    authentication_classes = [authentication.SessionAuthentication]
    permission_classes = [permissions.DjangoModelPermissions]


class Orders(Rows):
    queryset, serializer_class = Order.objects.order_by("pk"), OrderSerializer

    def get_queryset(self):
        return self.queryset.filter(owner=self.request.user.pk)

    def perform_create(self, serializer):
        serializer.save(owner=self.request.user)

    def perform_update(self, serializer):
        SAVES.append(serializer.save().pk)

    @extend_schema(request=OrderItem(many=True), operation_id="orders_bulk_change")
    def bulk_change(self, request):
        for item in request.data:
            self.get_queryset().filter(pk=item["id"]).exclude(note="Locked").update(**item)
        return Response(status=204)

    @extend_schema(request=None)
    @action(["post"], detail=False)
    def cancel_all(self, request):
        return Response({"cancelled": self.get_queryset().update(status="cancelled")})

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def pack(self, request, pk):
        return Response({"packed": self.get_queryset().filter(pk=pk).update(status="packed")})


class Customers(Rows):
    """It has a PUT and no PATCH."""

    queryset, serializer_class = Customer.objects.all(), CustomerSerializer
    http_method_names = ["get", "put"]


class Samples(Rows):
    queryset, serializer_class = Sample.objects.all(), SampleSerializer


class Router(routers.SimpleRouter):
    collection, *others = routers.SimpleRouter.routes
    routes = [collection._replace(mapping={**collection.mapping, "patch": "bulk_change"}), *others]


router = Router()
router.register("orders", Orders)
router.register("customers", Customers)
router.register("samples", Samples)

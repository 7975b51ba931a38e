from drf_spectacular.utils import extend_schema
from ninja import NinjaAPI
from ninja.security import django_auth
from rest_framework import permissions, routers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.response import Response

from helpdesk.models import Ticket


class TicketSerializer(serializers.ModelSerializer):
    class Meta:
        model = Ticket
        fields = ["id", "subject", "team", "status"]


class OwnTeamOnly(permissions.IsAuthenticated):
    message = "This ticket belongs to another team."

    def has_object_permission(self, request, view, ticket):
        return ticket.team == request.user.team


class Tickets(viewsets.ReadOnlyModelViewSet):
    """Support tickets."""

    queryset = Ticket.objects.order_by("id")
    serializer_class = TicketSerializer
    permission_classes = [OwnTeamOnly]

    def filter_queryset(self, tickets):
        return tickets if self.detail else tickets.filter(team=self.request.user.team)

    @extend_schema(operation_id="tickets_close", request=None)
    @action(["post"], detail=True)
    def close(self, request, pk):
        """Close a ticket."""
        ticket = self.get_object()
        ticket.status = "closed"
        ticket.save()
        return Response(TicketSerializer(ticket).data)


router = routers.SimpleRouter()
router.register("tickets", Tickets)

reports = NinjaAPI(auth=django_auth)


@reports.get("/open")
def count_open(request):
    return {"open": Ticket.objects.filter(team=request.user.team, status="open").count()}

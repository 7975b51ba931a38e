"""A Django REST framework API over Django's groups."""

from django.contrib.auth.models import Group
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import pagination, permissions, routers, serializers, throttling, viewsets
from rest_framework.authentication import SessionAuthentication
from rest_framework.decorators import action
from rest_framework.response import Response
from rest_framework_simplejwt.authentication import JWTAuthentication


class TeamSerializer(serializers.ModelSerializer):
    size = serializers.IntegerField(source="user_set.count", read_only=True)
    logo = serializers.FileField(write_only=True, required=False)

    class Meta:
        model = Group
        fields = ["id", "name", "size", "logo"]


class MembersOnly(permissions.IsAuthenticated):
    message = "You are not in this team."

    def has_object_permission(self, request, view, team):
        return request.user.groups.contains(team)


class Pairs(pagination.PageNumberPagination):
    page_size = 2


class TwicePerHour(throttling.UserRateThrottle):
    rate = "2/hour"


class Teams(viewsets.ModelViewSet):
    """The teams."""

    queryset = Group.objects.filter(name__startswith="team-").order_by("name")
    serializer_class = TeamSerializer
    authentication_classes = [SessionAuthentication]
    permission_classes = [MembersOnly]
    pagination_class = Pairs

    @extend_schema(request=TeamSerializer(many=True))
    @action(["post"], detail=False)
    def bulk(self, request):
        serializer = TeamSerializer(data=request.data, many=True)
        serializer.is_valid(raise_exception=True)
        serializer.save()
        return Response(serializer.data, 201)

    @extend_schema(parameters=[OpenApiParameter("ids[in]", int, many=True, explode=False, style="form")])
    @action(["get"], detail=False, throttle_classes=[TwicePerHour])
    def report(self, request):
        return Response(request.query_params.dict())


class TeamsByName(Teams):
    lookup_field = "name"
    authentication_classes = [JWTAuthentication]


router = routers.DefaultRouter()
router.register("teams", Teams, "team")
router.register("named", TeamsByName, "named")

from django.urls import path

from . import views

app_name = "flows"
urlpatterns = [
    path("", views.index, name="list"),
    path("revision.txt", views.revision, name="revision"),
    path("<slug:name>/revision.txt", views.revision, name="revision"),
    path("<slug:name>/", views.detail, name="detail"),
    path("<slug:name>/compare/", views.compare, name="compare"),
    path("<slug:name>/publish/", views.publish, name="publish"),
    path("<slug:name>/restore/", views.restore, name="restore"),
    path("<slug:name>/delete/", views.delete, name="delete"),
]

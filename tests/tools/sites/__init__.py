"""Two small APIs, one in django-ninja and one in Django REST framework, with every awkward shape."""

import uuid

from django.conf import settings
from django.db import models


class Named(models.Model):
    id = models.BigAutoField(primary_key=True)
    name = models.CharField(max_length=50)

    class Meta:
        abstract = True

    def __str__(self):
        return self.name


class Tag(Named):
    is_internal = models.BooleanField(default=False)


class Customer(Named):
    city = models.CharField(max_length=50, blank=True)
    rating = models.IntegerField(default=0)  # No page shows it.
    phone = models.CharField(max_length=20, blank=True)  # Only the pages of customers in Bonn show it.
    is_retired = models.BooleanField(default=False)


class Order(models.Model):
    id = models.BigAutoField(primary_key=True)
    # With no constraint, since this app has no migrations and its tables are made before the users'.
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_constraint=False, related_name="+")
    customer = models.ForeignKey(Customer, models.PROTECT)
    status = models.CharField(
        max_length=10,
        choices=[(each, each.title()) for each in ("open", "packed", "cancelled")],
        default="open",
    )
    due = models.DateField()
    gift = models.BooleanField(default=False)
    note = models.TextField(blank=True)
    tags = models.ManyToManyField(Tag, blank=True)
    total = models.DecimalField(max_digits=8, decimal_places=2, default=0)
    margin = models.IntegerField(default=0)
    edited_by = models.CharField(max_length=150, blank=True)

    def __str__(self):
        return f"Order of {self.customer}"


class Line(models.Model):
    id = models.BigAutoField(primary_key=True)
    order = models.ForeignKey(Order, models.CASCADE)
    product = models.CharField(max_length=50)
    quantity = models.PositiveIntegerField(default=1)

    def __str__(self):
        return f"{self.quantity} x {self.product}"


class Gift(Order):
    class Meta:
        proxy = True


class Coupon(models.Model):
    code = models.CharField(primary_key=True, max_length=30)
    title = models.CharField(max_length=50)
    slug = models.SlugField()

    def __str__(self):
        return self.title


class Sample(models.Model):
    """One field of each kind."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    text = models.TextField(blank=True, null=True)  # noqa: DJ001
    word = models.CharField(max_length=30, blank=True)
    level = models.IntegerField(choices=[(1, "Low"), (2, "High")], null=True, blank=True)
    count = models.IntegerField(null=True, blank=True)
    ratio = models.FloatField(null=True, blank=True)
    price = models.DecimalField(max_digits=10, decimal_places=3, null=True, blank=True)
    flag = models.BooleanField(default=False)
    maybe = models.BooleanField(null=True, blank=True)
    day = models.DateField(null=True, blank=True)
    moment = models.DateTimeField(null=True, blank=True)
    clock = models.TimeField(null=True, blank=True)
    span = models.DurationField(null=True, blank=True)
    data = models.JSONField(null=True, blank=True)
    key = models.UUIDField(default=uuid.uuid4)
    paper = models.FileField(blank=True)
    customer = models.ForeignKey(Customer, models.CASCADE, null=True, blank=True)
    tags = models.ManyToManyField(Tag, blank=True)

    def __str__(self):
        return f"Sample {self.word}"


class Parcel(models.Model):
    """No admin shows it, but it depends on rows that one does."""

    id = models.BigAutoField(primary_key=True)
    line = models.ForeignKey(Line, models.CASCADE)
    coupon = models.ForeignKey(Coupon, models.SET_NULL, null=True)

    def __str__(self):
        return f"Parcel {self.pk}"

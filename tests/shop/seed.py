"""The user and the rows that tasks.jsonl expects."""

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Permission

from .models import Customer, Order

ORDERS = [
    ("Harbour Cafe", "Bonn", "open", "2026-01-05", 120, "Ring twice", "walnut", 3),
    ("Lindholm Books", "Malmö", "open", "2026-02-10", 45, "", "lamp", 1),
    ("Okafor Tools", "Leeds", "packed", "2026-01-20", 310, "Leave at the gate", "hinge", 40),
    ("Harbour Cafe", "Bonn", "cancelled", "2026-03-02", 15, "", "napkin", 200),
    ("Vela Bikes", "Porto", "open", "2026-03-15", 890, "Call before noon", "saddle", 6),
    ("Mistral Print", "Lyon", "packed", "2026-02-01", 64, "", "toner", 2),
    ("Okafor Tools", "Leeds", "open", "2026-04-01", 72, "", "chisel", 8),
]


def seed(name, password=None):
    clerk = get_user_model().objects.create_user(name, password=password, is_staff=True)
    models = ["order", "line", "customer", "tag"]
    clerk.user_permissions.set(Permission.objects.filter(content_type__model__in=models))
    for customer, city, status, due, total, note, product, quantity in ORDERS:
        customer, _ = Customer.objects.get_or_create(name=customer, city=city)
        order = Order.objects.create(
            owner=clerk, customer=customer, status=status, due=due, total=total, note=note
        )
        order.line_set.create(product=product, quantity=quantity)
    return clerk

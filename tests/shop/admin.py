from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from .models import Coupon, Customer, Gift, Line, Order, Sample, Tag

SAVES = []  # What a real shop would do on a save, such as sending mail.

admin.site.register([Tag, Sample])


class OrderForm(forms.ModelForm):
    def clean_note(self):
        if "card number" in self.cleaned_data["note"]:
            raise forms.ValidationError("Notes may not hold payment details.")
        return self.cleaned_data["note"]


class Lines(admin.TabularInline):
    model = Line


class Size(admin.SimpleListFilter):
    title = parameter_name = "size"

    def lookups(self, request, model_admin):
        return [("l", "Large"), ("s", "Small")]

    def queryset(self, request, orders):
        return orders.filter(**{"l": {"total__gte": 100}, "s": {"total__lt": 100}}.get(self.value(), {}))


@admin.register(Order)
class OrderAdmin(admin.ModelAdmin):
    form, inlines = OrderForm, [Lines]
    fields, readonly_fields = ["customer", "status", "due", "gift", "note", "tags", "total"], ["total"]
    list_display, list_filter = ["id", "customer", "status", "due", "price"], ["status", Size]
    search_fields = ["customer__name"]
    actions = ["cancel", "reprice", "export", "reassign", "print_labels", "refund"]

    def get_queryset(self, request):
        return super().get_queryset(request).filter(owner=request.user)

    def has_change_permission(self, request, order=None):
        return super().has_change_permission(request) and not (order and order.note == "Locked")

    def formfield_for_manytomany(self, field, request, **options):
        return super().formfield_for_manytomany(
            field, request, queryset=Tag.objects.filter(is_internal=False)
        )

    def save_model(self, request, order, form, change):
        if order.note == "Breaks the save":
            raise RuntimeError(order.note)
        SAVES.append(order.pk)
        order.owner, order.edited_by = request.user, request.user.username
        super().save_model(request, order, form, change)

    @admin.display(ordering="total")
    def price(self, order):
        return format_html("<b>{}</b>&nbsp;EUR", order.total)

    @admin.action(description="Cancel the orders", permissions=["change"])
    def cancel(self, request, orders):
        self.message_user(request, f"{orders.update(status='cancelled')} orders were cancelled.")

    @admin.action(permissions=["change"])
    def reprice(self, request, orders):
        orders.update(total=1)

    @admin.action(permissions=["change"])
    def export(self, request, orders):
        return HttpResponse("id", content_type="text/csv")

    @admin.action(permissions=["change"])
    def reassign(self, request, orders):
        return HttpResponse("<form>To whom?</form>")

    @admin.action(permissions=["change"])
    def print_labels(self, request, orders):
        return redirect("/labels/")

    @admin.action(permissions=["delete"])
    def refund(self, request, orders):
        self.message_user(request, "The bank is closed.", messages.ERROR)


@admin.register(Gift)
class GiftAdmin(admin.ModelAdmin):
    fields = ["note"]

    def get_queryset(self, request):
        return super().get_queryset(request).filter(owner=request.user, gift=True)


@admin.register(Customer)
class CustomerAdmin(admin.ModelAdmin):
    list_display, search_fields = ["name", "city"], ["name"]

    def get_queryset(self, request):
        return super().get_queryset(request).filter(is_retired=False)

    def get_fields(self, request, customer=None):
        return ["name", "city", *(["phone"] if customer and customer.city == "Bonn" else [])]

    def lookup_allowed(self, lookup, value, request):
        return lookup != "city__startswith" and super().lookup_allowed(lookup, value, request)

    def delete_queryset(self, request, customers):
        customers.update(is_retired=True)


@admin.register(Coupon)
class CouponAdmin(admin.ModelAdmin):
    prepopulated_fields = {"slug": ["title"]}

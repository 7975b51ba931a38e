"""Counts as people read them."""

from django.utils.formats import number_format


def grouped(count: int) -> str:
    return number_format(count, force_grouping=True)

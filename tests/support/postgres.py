"""A database of its own for each site that a test starts."""

import contextlib
from urllib.parse import urlsplit

from tests.support.helpers import unique


@contextlib.contextmanager
def fresh_database(url):
    """Yields the URL of a new database on the server that `url` names."""
    name = unique("fluksio_test")
    execute(url, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(url)._replace(path=f"/{name}").geturl()
    finally:
        execute(url, f"DROP DATABASE {name} WITH (FORCE)")


def execute(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None

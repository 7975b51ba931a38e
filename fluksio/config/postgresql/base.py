"""Checks each connection as it leaves the pool.

CONN_HEALTH_CHECKS does so too, but it pauses for 1, 2, 4... seconds after each dead connection. After a
restart of PostgreSQL all of them are dead, so requests would time out.
"""

from typing import Any

import psycopg
from django.db.backends.postgresql import base

# Any statement tests the connection. This one also keeps a paused process from holding its locks for long,
# which PgBouncer would refuse as a start-up option.
_CHECK = "SET idle_in_transaction_session_timeout = '15s'"


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        if self.pool is None:
            return connection
        try:
            connection.execute(_CHECK, prepare=False)
        except psycopg.OperationalError:
            self.pool.putconn(connection)
            self.pool.check()  # This replaces every dead connection in the pool.
            connection = super().get_new_connection(conn_params)
            connection.execute(_CHECK, prepare=False)
        return connection

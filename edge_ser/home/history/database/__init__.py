"""The history's SQLite file: connections, errors, formats and copies."""

from edge_ser.home.history.database.connection import (
    BUSY_TIMEOUT_S,
    check_integrity,
    checkpoint,
    connect,
    connect_read_only,
    connect_temporary,
    delete_database,
    rename_database,
    transaction,
)
from edge_ser.home.history.database.errors import (
    DamagedHistoryError,
    HistoryError,
    NewerHistoryError,
    is_busy,
    translate_errors,
)

__all__ = [
    "BUSY_TIMEOUT_S",
    "DamagedHistoryError",
    "HistoryError",
    "NewerHistoryError",
    "check_integrity",
    "checkpoint",
    "connect",
    "connect_read_only",
    "connect_temporary",
    "delete_database",
    "is_busy",
    "rename_database",
    "transaction",
    "translate_errors",
]

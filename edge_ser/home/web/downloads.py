"""Streamed responses, limited in number so that slow clients can't occupy every thread."""

import threading
from collections.abc import Iterator
from itertools import chain

from flask import Response
from werkzeug.exceptions import ServiceUnavailable

MAX_DOWNLOADS = 6
OUTPUT_BUFFER_BYTES = 262_144  # Below the size at which waitress spools a response to disk.

_download_slots = threading.BoundedSemaphore(MAX_DOWNLOADS)


def stream_download(chunks: Iterator[bytes], mimetype: str, filename: str) -> Response:
    """Return an attachment of any length.

    The first chunks are read at once, so that an early error still sets the status code. A body
    that fits the server's buffer releases its thread immediately, and needs no slot.

    Raises:
        ServiceUnavailable: The body exceeds the buffer, and MAX_DOWNLOADS others are running.
    """
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= OUTPUT_BUFFER_BYTES:
            if not _download_slots.acquire(blocking=False):
                raise ServiceUnavailable(
                    "Too many downloads are running. Try again in a minute.", retry_after=60
                )
            response = Response(chain([head], chunks), mimetype=mimetype)
            response.call_on_close(_download_slots.release)
            break
    else:
        response = Response(head, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response

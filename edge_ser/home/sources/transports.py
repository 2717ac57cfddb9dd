"""Network protocols, each opened as an iterator of 16 kHz mono chunks."""

import http.client
import io
import socket
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

import numpy as np

from edge_ser.audio import MAX_CHANNELS, SAMPLE_RATE_HZ, Converter, Floats
from edge_ser.errors import EdgeSerError
from edge_ser.home.system.clock import get_uptime_s

STALL_TIMEOUT_S = 10.0  # Longer than a Wi-Fi pause, whose audio arrives late but complete.
_PCM_FORMATS = "s16le", "s16be", "s24le", "s32le", "f32le", "u8", "mulaw", "alaw"
_MAX_READ_BYTES = 2**20
_SOCKET_BUFFER_BYTES = 2**16  # A whole batch in one system call.
# UDP loses packets on Wi-Fi, and a camera's video is never requested.
_RTSP_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "audio"}
_WAV_OPTIONS = {"ignore_length": "1"}  # In a live stream, the header's length is a placeholder.
_CREDENTIALS_ADVICE = "check the URL's user name and password"
_ADVICE_BY_HTTP_STATUS = {
    401: _CREDENTIALS_ADVICE,
    403: _CREDENTIALS_ADVICE,
    404: "check the URL's path",
    409: "another client is using the stream",
}

Chunks = Iterator[Floats]


@contextmanager
def open_transport(url: str) -> Iterator[Chunks]:
    """Connect to a valid URL. Use it, and iterate over the result, under `translate_errors`."""
    parts = urlsplit(url)
    with ExitStack() as stack:
        if parts.scheme == "wyoming":
            yield _iter_wyoming_chunks(_connect_tcp(parts, stack))
        elif parts.scheme == "tcp":
            yield _open_tcp(parts, stack)
        elif parts.scheme in ("http", "https") and not parts.path.endswith(".m3u8"):
            yield _open_http(parts, stack)
        else:
            options = _RTSP_OPTIONS if parts.scheme.startswith("rtsp") else {}
            yield _open_container(parts.scheme + url[len(parts.scheme) :], None, options, stack)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise EdgeSerError in place of the libraries' errors, whose messages may contain the URL."""
    try:
        yield
    except EdgeSerError:
        raise
    except Exception as error:  # Malformed input raises many types, and must not end other rooms.
        raise EdgeSerError(_describe_error(error)) from None


def _describe_error(error: BaseException) -> str:
    if isinstance(error, urllib.error.HTTPError):
        error.close()
        advice = _ADVICE_BY_HTTP_STATUS.get(error.code, "check the sender")
        return f"the server answered {error.code}; {advice}"
    if isinstance(error, urllib.error.URLError) and isinstance(error.reason, OSError):
        error = error.reason
    # FFmpeg reports a timeout as ExitError.
    if isinstance(error, TimeoutError) or type(error).__name__ == "ExitError":
        return f"no audio arrived for {STALL_TIMEOUT_S:.0f} s; check the sender and the network"
    cause = getattr(error, "strerror", None) or ""
    for status, advice in _ADVICE_BY_HTTP_STATUS.items():
        if cause.startswith(f"Server returned {status}"):
            return f"the server answered {status}; {advice}"
    if isinstance(error, OSError) and cause:
        return f"{cause}; check the URL, the sender and the network"
    if isinstance(error, http.client.IncompleteRead):
        return "the connection was lost; check the sender and the network"
    return (
        f"it sends no valid audio ({type(error).__name__}); check the URL and the sender's format"
    )


class _StreamReader:
    """A file object for a decoder. It bounds the time, and the size of a read, between chunks."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.stream = stream
        self.error: Exception | None = None
        self.extend_deadline()

    def extend_deadline(self) -> None:
        self._deadline_s = get_uptime_s() + STALL_TIMEOUT_S

    def read(self, size: int) -> bytes:
        """Return what has arrived. An error ends the stream, and is kept in `error`."""
        try:
            if get_uptime_s() > self._deadline_s or size > _MAX_READ_BYTES:
                raise ValueError("no audio before the deadline, or an oversized field")
            return b"" if self.error else self.stream.read1(size)
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.error = self.error or error
            return b""

    def readline(self) -> bytes:
        if get_uptime_s() > self._deadline_s:
            raise ValueError("no audio before the deadline")
        return self.stream.readline(_MAX_READ_BYTES)

    def watch(self, chunks: Chunks) -> Chunks:
        """Yield `chunks`, which are decoded from this reader, and then raise its `error`."""
        for chunk in chunks:
            yield chunk
            self.extend_deadline()
        if self.error:
            raise self.error


def _connect_tcp(parts: SplitResult, stack: ExitStack) -> io.BufferedReader:
    address = parts.hostname, parts.port or 0
    connection = stack.enter_context(socket.create_connection(address, STALL_TIMEOUT_S))
    return stack.enter_context(
        io.BufferedReader(connection.makefile("rb", 0), _SOCKET_BUFFER_BYTES)
    )


def _open_tcp(parts: SplitResult, stack: ExitStack) -> Chunks:
    """Read a WAV stream, or raw PCM in the query's `format`, `rate` and `channels`."""
    query = dict(parse_qsl(parts.query))
    stream = _connect_tcp(parts, stack)
    if stream.peek(4).startswith(b"RIFF"):
        return _decode_stream(stream, "wav", _WAV_OPTIONS, stack)
    pcm = query.get("format", "s16le"), query.get("rate"), query.get("channels")
    return _decode_pcm(stream, *pcm, stack)


def _open_http(parts: SplitResult, stack: ExitStack) -> Chunks:
    """Read any container, or raw PCM that ESPHome's `X-Audio-*` headers describe.

    FFmpeg's own HTTP client does not expose response headers.
    """
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if parts.username is not None:
        origin = f"{parts.scheme}://{urlsplit(url).netloc}/"
        passwords.add_password(None, origin, unquote(parts.username), unquote(parts.password or ""))
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),  # A room's audio never goes through a proxy.
        urllib.request.HTTPBasicAuthHandler(passwords),
        urllib.request.HTTPDigestAuthHandler(passwords),
    )
    response = stack.enter_context(opener.open(url, timeout=STALL_TIMEOUT_S))
    headers = response.headers
    if sample_format := headers["X-Audio-Format"]:
        pcm = sample_format, headers["X-Audio-Sample-Rate"], headers["X-Audio-Channels"]
        return _decode_pcm(response, *pcm, stack)
    if response.peek(4).startswith(b"RIFF"):
        return _decode_stream(response, "wav", _WAV_OPTIONS, stack)
    return _decode_stream(response, None, {}, stack)


def _decode_pcm(
    stream: io.BufferedIOBase,
    sample_format: str,
    rate_hz: str | None,
    channel_count: str | None,
    stack: ExitStack,
) -> Chunks:
    if sample_format.lower() not in _PCM_FORMATS:
        raise EdgeSerError(f"the PCM `format` must be one of {', '.join(_PCM_FORMATS)}")
    options = {"sample_rate": rate_hz or str(SAMPLE_RATE_HZ), "ch_layout": f"{channel_count or 1}c"}
    return _decode_stream(stream, sample_format.lower(), options, stack)


def _decode_stream(
    stream: io.BufferedIOBase,
    container_format: str | None,
    options: dict[str, str],
    stack: ExitStack,
) -> Chunks:
    reader = _StreamReader(stream)
    options = options | {"protocol_whitelist": "none"}  # The content may not open other URLs.
    try:
        return reader.watch(_open_container(reader, container_format, options, stack))
    except Exception as error:
        raise reader.error or error from None


def _open_container(
    source: Any, container_format: str | None, options: dict[str, str], stack: ExitStack
) -> Chunks:
    import av

    from edge_ser.audio.live import LOW_LATENCY_OPTIONS, iter_live_blocks

    container = av.open(
        source,
        "r",
        container_format,
        container_options=LOW_LATENCY_OPTIONS | options,
        timeout=STALL_TIMEOUT_S,
    )
    return iter_live_blocks(stack.enter_context(container))


def _iter_wyoming_chunks(stream: io.BufferedIOBase) -> Chunks:
    """Read a microphone service, which sends `audio-chunk` events as soon as a client connects."""
    from wyoming.audio import AudioChunk, AudioChunkConverter
    from wyoming.event import read_event

    reader: Any = _StreamReader(stream)
    converter, audio_format = Converter(SAMPLE_RATE_HZ), None
    while event := read_event(reader):
        if not (AudioChunk.is_type(event.type) and event.payload):
            continue
        chunk = AudioChunk.from_event(event)
        if audio_format != (chunk.rate, chunk.channels):
            if not 1 <= chunk.channels <= MAX_CHANNELS:
                raise EdgeSerError(
                    f"it sends {chunk.channels} channels; the limit is {MAX_CHANNELS}"
                )
            converter, audio_format = Converter(chunk.rate), (chunk.rate, chunk.channels)
        if chunk.width not in (2, 4):
            chunk = AudioChunkConverter(width=4).convert(chunk)
        samples = np.frombuffer(chunk.audio, f"<i{chunk.width}").reshape(-1, chunk.channels)
        yield converter.convert(samples * np.float32(2.0 ** (1 - 8 * chunk.width)))
        reader.extend_deadline()
    if reader.error or stream.read1(1):  # `read_event` returns None for a malformed event too.
        raise reader.error or ValueError("malformed event")

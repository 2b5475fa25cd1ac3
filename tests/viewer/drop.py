"""The file manager's side of dropping files on a window (XDND)."""

import ctypes
import struct
from ctypes import c_ulong

from desktop import eventually

SELECTION_REQUEST, SELECTION_NOTIFY, CLIENT_MESSAGE = 30, 31, 33
EVENT_SIZE = 192
EVENT_HEAD = "iLiP"  # Its type, then three fields that the server fills in.
VERSION = 5


def drop(display_name, target, paths):
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    display = ctypes.c_void_p(x11.XOpenDisplay(display_name.encode()))

    def call(name, *arguments):
        words = (c_ulong(each) if isinstance(each, int) else each for each in arguments)
        return getattr(x11, name)(display, *words)

    def atom(name):
        return call("XInternAtom", name.encode(), 0)

    def send(kind, layout, *fields):
        event = struct.pack(EVENT_HEAD + layout, kind, 0, 0, 0, *fields)
        call("XSendEvent", target, 0, 0, event.ljust(EVENT_SIZE, b"\0"))

    def receive(kind):
        event = ctypes.create_string_buffer(EVENT_SIZE)
        eventually(lambda: call("XCheckTypedEvent", kind, event))
        return struct.unpack_from(EVENT_HEAD + "6L", event)

    source = call("XCreateSimpleWindow", call("XDefaultRootWindow"), 0, 0, 1, 1, 0, 0, 0)
    selection, uri_list = atom("XdndSelection"), atom("text/uri-list")
    call("XSetSelectionOwner", selection, source, 0)
    for name, data in [
        ("XdndEnter", (VERSION << 24, uri_list, 0, 0)),
        ("XdndPosition", (0, 100 << 16 | 100, 0, atom("XdndActionCopy"))),
        ("XdndDrop", (0, 0, 0, 0)),
    ]:
        send(CLIENT_MESSAGE, "LLi5l", target, atom(name), 32, source, *data)

    receive(CLIENT_MESSAGE)  # The window accepts.
    *_, wanted_in, time = receive(SELECTION_REQUEST)
    uris = "".join(path.as_uri() + "\r\n" for path in paths).encode()
    call("XChangeProperty", target, wanted_in, uri_list, 8, 0, uris, len(uris))
    send(SELECTION_NOTIFY, "5L", target, selection, uri_list, wanted_in, time)
    receive(CLIENT_MESSAGE)  # It has finished.
    call("XCloseDisplay")

"""Forks while another thread opens and closes a library, and tells how the children ended."""

import ctypes
import json
import os
import threading

libc = ctypes.CDLL(None)
libc.dlopen.restype = ctypes.c_void_p
libc.dlclose.argtypes = [ctypes.c_void_p]
done = threading.Event()


def load() -> None:
    while not done.is_set():
        libc.dlclose(libc.dlopen(b"libresolv.so.2", os.RTLD_NOW))


threading.Thread(target=load).start()
statuses = set()
for _ in range(200):
    if (child := os.fork()) == 0:
        os._exit(0)
    statuses.add(os.waitpid(child, 0)[1])
done.set()
print(json.dumps(sorted(statuses)))

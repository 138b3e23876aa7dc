"""Runs inside the sandbox: relays loopback ports to unix sockets, then becomes the command.

Usage: bridge.py PORT=SOCKET... -- PROGRAM [ARGUMENT...]. Only the standard library is there to import.
"""

import os
import signal
import socket
import sys
from contextlib import suppress
from threading import Thread


def pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def relay(client: socket.socket, path: str) -> None:
    with client, socket.socket(socket.AF_UNIX) as upstream, suppress(OSError):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream.connect(path)
        sending = Thread(target=pump, args=(client, upstream))
        sending.start()
        pump(upstream, client)
        sending.join()


def serve(listener: socket.socket, path: str) -> None:
    while True:
        Thread(target=relay, args=(listener.accept()[0], path)).start()


def main(arguments: list[str]) -> None:
    split = arguments.index("--")
    routes = (route.split("=", 1) for route in arguments[:split])
    listeners = {socket.create_server(("127.0.0.1", int(port))): path for port, path in routes}
    if os.fork() == 0:
        # A grandchild, so that a command which waits for all its children does not wait for the relay.
        if os.fork() == 0:
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            for route in listeners.items():
                Thread(target=serve, args=route).start()
            signal.pause()
        os._exit(0)
    os.wait()
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(arguments[split + 1], arguments[split + 1 :])


if __name__ == "__main__":
    main(sys.argv[1:])

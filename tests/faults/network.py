"""TCP relays between the product's processes and the servers, which can go silent for one process.

They run in a process of their own, where they do not wait for the interpreter while the load is made.
"""

import multiprocessing
import os
import socket
import threading
from contextlib import contextmanager, suppress
from multiprocessing.managers import BaseManager

import psutil

_LOOPBACK = "127.0.0.1"


class Network:
    def __init__(self):
        self._links = set()
        self._cuts = set()  # each a service and a pid
        self._lock = threading.Lock()
        _in_background(_exit_with_parent)

    def relay(self, service, target_port, port=0):
        """Listens on the port, or on any, and returns it."""
        listener = socket.create_server((_LOOPBACK, port))
        _in_background(self._accept, service, listener, target_port)
        return listener.getsockname()[1]

    def cut(self, service, pid):
        """Nothing passes between the two, on old connections or new ones, and nothing says so."""
        with self._lock:
            self._cuts.add((service, pid))
            self._silence(self._links)

    def has_held_traffic(self, service, pid):
        with self._lock:
            return any(link.cut == (service, pid) and link.is_holding for link in self._links)

    def mend(self, service, pid, reset):
        """What was held arrives late, as if sent again. With `reset` it is lost with its connection."""
        with self._lock:
            self._cuts.remove((service, pid))
            for link in (it for it in self._links if it.cut == (service, pid)):
                if reset:
                    link.close()
                link.cut = None
                link.passing.set()

    def hold(self, client_name, seconds):
        """Delays the open connections whose first bytes have this name, and returns their number."""
        with self._lock:
            links = [it for it in self._links if client_name in it.first_bytes]
        for link in links:
            link.passing.clear()
            threading.Timer(seconds, link.passing.set).start()
        return len(links)

    def client_ports(self):
        """For the port from which a server sees a connection come, the port from which it really does."""
        with self._lock:
            return {link.outgoing_port: link.ports[0] for link in self._links}

    def _accept(self, service, listener, target_port):
        while True:
            client, (_, port) = listener.accept()
            _in_background(self._serve, _Link(service, client, port), target_port)

    def _serve(self, link, target_port):
        with self._lock:
            self._links.add(link)
            self._silence([link])
        link.run(target_port)
        with self._lock:
            self._links.remove(link)

    def _silence(self, links):
        for service, pid in self._cuts:
            with suppress(psutil.NoSuchProcess):
                own = {
                    (it.laddr.port, it.raddr.port) for it in psutil.Process(pid).net_connections() if it.raddr
                }
                for link in (it for it in links if it.service == service and it.ports in own):
                    link.cut = service, pid
                    link.passing.clear()


class _Link:
    def __init__(self, service, client, client_port):
        self.service, self.ports = service, (client_port, client.getsockname()[1])
        self.cut, self.is_holding, self.outgoing_port = None, False, None
        self.first_bytes = b""
        self.passing = threading.Event()
        self.passing.set()
        self._client, self._server = client, socket.socket()

    def run(self, target_port):
        with self._client as client, self._server as server, suppress(OSError):
            self._wait_until_passing()
            server.connect((_LOOPBACK, target_port))
            self.outgoing_port = server.getsockname()[1]
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = _in_background(self._copy, server, client)
            self._copy(client, server)
            replies.join()

    def close(self):
        for end in (self._client, self._server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _copy(self, source, sink):
        buffer = memoryview(bytearray(256 * 1024))
        with suppress(OSError):
            while size := source.recv_into(buffer):
                self.first_bytes = self.first_bytes or bytes(buffer[: min(size, 100)])
                self._wait_until_passing()
                sink.sendall(buffer[:size])
        self._wait_until_passing()  # nor does the news that one end has gone
        self.close()

    def _wait_until_passing(self):
        if not self.passing.is_set():
            self.is_holding = True
            self.passing.wait()
            self.is_holding = False


class _Manager(BaseManager):
    pass


_Manager.register("Network", Network)


@contextmanager
def running_network():
    with _Manager(ctx=multiprocessing.get_context("spawn")) as manager:
        yield manager.Network()


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _exit_with_parent():
    multiprocessing.parent_process().join()
    os._exit(0)

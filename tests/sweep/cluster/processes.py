"""Waiting for events, never for a time, so that these tests hold on a loaded machine."""

import time
from contextlib import suppress

import psutil


def until(event, seconds=300):
    """The first true value of `event()`."""
    deadline = time.monotonic() + seconds
    while not (value := event()):
        assert time.monotonic() < deadline, "the awaited event never came"
        time.sleep(0.02)
    return value


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def listening(processes):
    """The addresses on which `processes` accept connections."""
    sockets = [socket for process in processes for socket in process.net_connections()]
    return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}

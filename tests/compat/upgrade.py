# SPDX-License-Identifier: MIT
"""A release's workers, records and provision files under today's supervisor, and the reverse."""
import json
import os
import queue
import shutil
import socket
import struct
import subprocess
import sys
import threading
from contextlib import ExitStack

import scene
import wire
from build import BUILD, PATIENCE, Broken, Skipped, lines_of

LINK_FD = 3

# In format 1 of the records: where the slots start, their size, and a record's first members.
FIRST_SLOT, SLOT_BYTES = 4096 + 8192 * 64, 4096
RECORD_ID, RECORD_WORKER = 0, 16

# What stand-ins for the processes, and another directory, cannot give again.
FREE = {"uid", "pid", "worker_pid", "directory", "socket", "expires", "traffic"}

ANSWERS = {"start": "hello", "resume": "resumed", "check": "checked", "describe": "inventory"}


def compare(path, then, now):
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then.keys() - FREE:
            compare(f"{path}.{key}", then[key], now.get(key, "missing"))
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for i, pair in enumerate(zip(then, now)):
            compare(f"{path}[{i}]", *pair)
    elif then != now:
        raise Broken(f"{path} was {then!r}, and is {now!r}")


def read_links(release):
    """Each session's packets, by its ID."""
    links = {}
    for event in wire.read_recording(release / "links"):
        if event.data:
            links.setdefault(event.connection, []).append(event)
    return {link[0].decode().start.session: link for link in links.values()}


class OldWorker:
    """It says on a link what the recorded worker said."""

    def __init__(self, events, cleanup):
        self.events, self.verdicts = events, queue.Queue()
        self.link, self.far_end = map(cleanup.enter_context,
                                      socket.socketpair(type=socket.SOCK_SEQPACKET))
        # The process that the supervisor watches, and may kill.
        self.process = cleanup.enter_context(subprocess.Popen("cat", stdin=subprocess.PIPE))
        server = threading.Thread(target=self.serve)
        server.start()
        cleanup.callback(server.join)
        cleanup.callback(self.link.shutdown, socket.SHUT_RDWR)

    def recorded(self, name):
        return next(event for event in self.events if event.name == name)

    def serve(self):
        while (packet := wire.receive(self.link))[0]:
            wire.close_all(packet[1])
            order = self.events[0].decode(packet[0])
            name = order.WhichOneof("body")
            if name == "verdict":
                self.verdicts.put(order.verdict)
            elif name in ANSWERS:
                answer = self.recorded(ANSWERS[name]).decode()
                if name != "describe":
                    getattr(answer, ANSWERS[name]).serial = getattr(order, name).serial
                self.link.send(answer.SerializeToString())

    def go_on(self):
        """With the charges and refusals that came after the recorded restart."""
        for event in self.events[self.events.index(self.recorded("resumed")):]:
            if event.name in ("hold", "refused"):
                self.link.send(event.data)
            elif event.name == "verdict":
                compare("the verdict's errno", event.decode().verdict.refusal.error,
                        self.verdicts.get(timeout=PATIENCE).refusal.error)


def load_records(release):
    fd = os.memfd_create("records")
    size, *pieces = lines_of(release / "records")
    os.ftruncate(fd, int(size))
    for offset, data in map(str.split, pieces):
        os.pwrite(fd, bytes.fromhex(data), int(offset))
    return fd


def fill_store(daemon, state, cleanup):
    """Returns the workers. A descriptor's name is a letter and its record's slot, in hex."""
    records = daemon.store["records"] = load_records(daemon.release)
    links, workers = read_links(daemon.release), []
    for name, kind in state["store"].items():
        slot = FIRST_SLOT + SLOT_BYTES * int(name[1:], 16)
        if name[0] == "L":
            session, = struct.unpack("Q", os.pread(records, 8, slot + RECORD_ID))
            worker = OldWorker(links[session], cleanup)
            os.pwrite(records, struct.pack("i", worker.process.pid), slot + RECORD_WORKER)
            daemon.store[name] = os.dup(worker.far_end.fileno())
            daemon.store[f"W{name[1:]}"] = os.pidfd_open(worker.process.pid)
            workers.append(worker)
        elif name[0] != "W":
            daemon.store[name] = os.dup(wire.make_descriptor(kind, cleanup))
    return workers


def check_new_supervisor(release):
    if sys.byteorder != "little":
        raise Skipped("the records are of a little-endian machine")
    state = json.loads((release / "state.json").read_text())
    with scene.Daemon(release) as daemon, ExitStack() as cleanup:
        shutil.copytree(release / "stored", daemon.runtime / "documents",
                        copy_function=shutil.copyfile)
        (daemon.runtime / "documents").chmod(0o700)
        workers = fill_store(daemon, state, cleanup)
        daemon.start()
        for command, then in state["outputs"].items():
            compare(command, then, json.loads(daemon.run(command)))
        for worker in workers:
            worker.go_on()
        for worker in workers:
            if worker.process.poll() is not None:
                raise Broken("the supervisor killed a recorded worker")


def spawn_worker(link):
    path = BUILD / "daemon/verbsd-worker"
    return os.posix_spawn(path, [path], os.environ,
                          file_actions=[(os.POSIX_SPAWN_DUP2, link.fileno(), LINK_FD)])


def await_answer(link, order, grant):
    """Charges are granted on the way."""
    while data := wire.receive(link)[0]:
        answer = wire.message_type("link", "<").FromString(data)
        if wire.name_of(answer) == ANSWERS[order.name]:
            return
        if wire.name_of(answer) != "hold":
            raise Broken(f"this came in answer to {order.name}: {answer}")
        link.send(grant.data)
    raise Broken(f"the worker left after {order.name}")


def check_new_worker(release):
    """Between a package's unpacking and the restart, the old supervisor starts new workers."""
    events = next(link for link in read_links(release).values()
                  if not link[0].decode().start.HasField("held"))
    grant = next(event for event in events if event.name == "verdict")
    link, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    link.settimeout(PATIENCE)
    with far_end:
        pid = spawn_worker(far_end)
    with ExitStack() as cleanup:
        try:
            for order in (event for event in events if event.name in [*ANSWERS, "policy"]):
                socket.send_fds(link, [order.data],
                                [wire.make_descriptor(kind, cleanup) for kind in order.descriptors])
                if order.name in ANSWERS:
                    await_answer(link, order, grant)
        finally:
            link.close()
            status = os.waitpid(pid, 0)[1]
    compare("the worker's exit status", 0, status)

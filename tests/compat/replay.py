# SPDX-License-Identifier: MIT
"""A release's recorded clients against today's daemon, and its daemon against today's verbsctl."""
import errno
import os
import socket
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import facts
import scene
import wire
from build import Broken, lines_of

# The daemon chooses these numbers afresh in each run. The first table has the fields that give one
# out, and the second those that only refer to one.
GIVES = {"handle": "handle", "lkey": "key", "rkey": "key", "qp_num": "qp", "next_cursor": "cursor",
         "Session.id": "session", "held_session": "session", "Fault.id": "fault"}
REFERS = {"dest_qp_num": "qp", "peer_qp_num": "qp", "DescribeKept.cursor": "cursor",
          "session": "session", "ObjectInfo.parent": "handle",
          **dict.fromkeys(["context", "pd", "td", "domain", "implicit", "channel", "cq", "srq",
                           "qp", "send_cq", "recv_cq"], "handle")}

# These must be there, with any value: it depends on the host or the moment, or is no promise.
FREE = {"DeviceAttr", "PortAttr", "OdpCaps", "QpCap", "Traffic", "Status", "Hello", "RefusalRecord",
        "reason", "uid", "pid", "worker_pid", "process", "cgroup", "users", "used", "directory",
        "socket", "started_usec", "created_usec", "expires_usec", "ObjectInfo.address",
        "Kept.address"}

# Field 2000, as a later release might add it to any message.
NEWER_FIELD = bytes.fromhex("807d01")


def look_up(table, field):
    return table.get(f"{field.containing_type.name}.{field.name}") or table.get(field.name)


def is_free(field):
    return not FREE.isdisjoint({field.name, field.containing_type.name,
                                f"{field.containing_type.name}.{field.name}"})


def is_list(field):
    return field.label == field.LABEL_REPEATED


def parts_of(message):
    """It, and every message in it."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in value if is_list(field) else [value]:
                yield from parts_of(part)


def from_newer_peer(message):
    for part in parts_of(message):
        part.MergeFromString(NEWER_FIELD)
    return message.SerializeToString()


class Numbers:
    """Today's numbers for the recorded ones."""

    def __init__(self):
        self.today = {}

    def renumber(self, message):
        for part in parts_of(message):
            for field, value in part.ListFields():
                kind = look_up(GIVES, field) or look_up(REFERS, field)
                if isinstance(value, int) and (kind, value) in self.today:
                    setattr(part, field.name, self.today[kind, value])
        return message

    def compare(self, path, then, now):
        for field, old in then.ListFields():
            where, new = f"{path}.{field.name}", getattr(now, field.name)
            if is_list(field):
                # A list may have grown, and one of a host's own things may have shrunk.
                if len(new) < len(old) and field.containing_type.name != "Status":
                    raise Broken(f"{where} had {len(old)} elements, and has {len(new)}")
                pairs = zip(old, new)
            elif now.HasField(field.name):
                pairs = [(old, new)]
            else:
                raise Broken(f"{where} is missing")
            for pair in pairs:
                self.compare_values(where, field, *pair)

    def compare_values(self, where, field, old, new):
        if field.message_type:
            self.compare(where, old, new)
        elif kind := look_up(GIVES, field):
            self.today[kind, old] = new
        elif not is_free(field) and not look_up(REFERS, field) and old != new:
            raise Broken(f"{where} was {old!r}, and is {new!r}")


def expect(event, connection, numbers):
    data, fds = wire.receive(connection)
    kinds = tuple(map(wire.kind_of, fds))
    wire.close_all(fds)
    reply = event.decode(data)
    if not data or wire.name_of(reply) != event.name or kinds != event.descriptors:
        raise Broken(f"this came in place of {event.name}: {reply if data else 'a hang-up'}")
    numbers.compare(wire.name_of(reply), event.decode(), reply)


def request_of(event, numbers, is_newer):
    request = numbers.renumber(event.decode())
    if is_newer and event.name == "hello":
        request.hello.version, request.hello.features = 1000, 2**64 - 1
    if is_newer:
        return from_newer_peer(request)
    return event.data if request == event.decode() else request.SerializeToString()


def check_clients(release, is_newer=False):
    events, numbers, connections = wire.read_recording(release / "clients"), Numbers(), {}
    with scene.Daemon(release) as daemon, ExitStack() as cleanup:
        daemon.start()
        for line, event in enumerate(events, 1):
            connection = connections.get(event.connection)
            try:
                if event.what == "open":
                    connections[event.connection] = cleanup.enter_context(
                        wire.connect(daemon.runtime / event.socket))
                elif event.what == ">":
                    fds = [wire.make_descriptor(kind, cleanup) for kind in event.descriptors]
                    socket.send_fds(connection, [request_of(event, numbers, is_newer)], fds)
                elif event.what == "<":
                    expect(event, connection, numbers)
                else:
                    connection.shutdown(socket.SHUT_WR)
                    while wire.receive(connection)[0]:
                        pass
                    connection.close()
            except Broken as error:
                raise Broken(f"line {line} of clients: {error}") from None


class OldDaemon:
    """It answers each kind of request as the recorded one did at its fullest."""

    def __init__(self, release, is_newer):
        self.types, self.answers, asked = {}, {}, {}
        for name in "socket", "admin":
            self.types[name] = wire.message_type(name, ">"), wire.message_type(name, "<")
        for event in wire.read_recording(release / "clients"):
            if event.what == ">":
                asked[event.connection] = event
            elif event.what == "<" and event.name != "refusal":
                key = (os.path.basename(event.socket), asked[event.connection].name)
                data = from_newer_peer(event.decode()) if is_newer else event.data
                self.answers[key] = max(self.answers.get(key, b""), data, key=len)

    def answer(self, name, data):
        request, reply = self.types[name]
        refusal = {"error": errno.EOPNOTSUPP, "reason": "that release did not know this request"}
        return (self.answers.get((name, request.FromString(data).WhichOneof("body")))
                or reply(refusal=refusal).SerializeToString())

    def serve(self, name, listener):
        # Until the listener is shut down.
        while True:
            try:
                connection = listener.accept()[0]
            except OSError:
                return
            with connection:
                while (packet := wire.receive(connection))[0]:
                    wire.close_all(packet[1])
                    connection.send(self.answer(name, packet[0]))


def check_daemon(release, is_newer=False):
    daemon, found = OldDaemon(release, is_newer), set()
    listings = ["devices", "whoami", "sessions", "tenants", "refusals", "provision list",
                "fault list"]
    with tempfile.TemporaryDirectory() as directory, ExitStack() as cleanup:
        for name in "socket", "admin":
            listener = cleanup.enter_context(wire.listen(Path(directory, name)))
            server = threading.Thread(target=daemon.serve, args=(name, listener))
            server.start()
            cleanup.callback(server.join)
            cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        for listing in listings:
            command = f"verbsctl {listing} --json"
            found |= facts.of_output(command, scene.run(release, Path(directory), command))
    others = {fact for fact in lines_of(release / "output") if fact.split(":")[0] not in listings}
    facts.check(release / "output", found | others)

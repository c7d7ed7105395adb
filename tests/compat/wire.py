# SPDX-License-Identifier: MIT
"""
Packets, and recordings of them. A recording has a line for each event on a numbered connection:

    1 open SOCKET
    1 > NAME HEX DESCRIPTOR...      from the end that speaks first; "<" is from the other
    1 close
"""
import fcntl
import functools
import os
import socket
import stat
import tempfile
from dataclasses import dataclass

from build import PATIENCE, SOURCE, Skipped, lines_of, output_of

MAX_BYTES, MAX_FDS = 65536, 8

# The types of ">" and "<", by the last part of the socket's name.
CLIENT = ("vb.Request", "vb.Reply")
PROTOCOLS = {"socket": CLIENT, "held": CLIENT, "admin": ("vb.admin.Request", "vb.admin.Reply"),
             "link": ("vb.link.ToWorker", "vb.link.ToSupervisor")}


@functools.cache
def proto_files():
    try:
        from google.protobuf.descriptor_pb2 import FileDescriptorSet
    except ImportError:
        raise Skipped("python3-protobuf is not installed") from None
    with tempfile.NamedTemporaryFile() as file:
        output_of("protoc-c", f"-I{SOURCE}", f"--descriptor_set_out={file.name}",
                  *sorted(SOURCE.glob("proto/*.proto")))
        return list(FileDescriptorSet.FromString(file.read()).file)


@functools.cache
def message_types():
    files = proto_files()
    from google.protobuf.message_factory import GetMessages
    return GetMessages(files)


def message_type(socket_name, way):
    return message_types()[PROTOCOLS[os.path.basename(socket_name)][way == "<"]]


def name_of(message):
    return message.WhichOneof("body") or ("refusal" if message.HasField("refusal") else "done")


@dataclass
class Event:
    connection: int
    socket: str
    # "open", ">", "<" or "close".
    what: str
    name: str = ""
    data: bytes = b""
    descriptors: tuple = ()

    def decode(self, data=None):
        """The recorded message, or another that goes the same way."""
        return message_type(self.socket, self.what).FromString(self.data if data is None else data)

    def __str__(self):
        rest = [self.socket] if self.what == "open" else [self.name, self.data.hex()]
        return " ".join([str(self.connection), self.what, *rest, *self.descriptors]).rstrip()


def read_recording(path):
    sockets, events = {}, []
    for line in lines_of(path):
        number, what, *rest = line.split()
        if what == "open":
            sockets[number] = rest.pop()
        packet = (rest[0], bytes.fromhex(rest[1]), tuple(rest[2:])) if rest else ()
        events.append(Event(int(number), sockets[number], what, *packet))
    return events


def kind_of(fd):
    status = os.fstat(fd)
    if stat.S_ISREG(status.st_mode):
        return f"memfd:{status.st_size}"
    kinds = {stat.S_IFIFO: "pipe", stat.S_IFSOCK: "socket"}
    return kinds.get(stat.S_IFMT(status.st_mode), "eventfd")


def make_descriptor(kind, cleanup):
    """One of that kind. It and its other end stay open for as long as `cleanup`, an ExitStack."""
    if kind == "socket":
        ends = [end.detach() for end in socket.socketpair(type=socket.SOCK_SEQPACKET)]
    elif kind == "pipe":
        ends = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    elif kind == "eventfd":
        ends = [os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)]
    else:
        ends = [os.memfd_create("recorded", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)]
        os.ftruncate(ends[0], int(kind.removeprefix("memfd:")))
        fcntl.fcntl(ends[0], fcntl.F_ADD_SEALS,
                    fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    for end in ends:
        cleanup.callback(os.close, end)
    return ends[-1]


def connect(path):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(PATIENCE)
    connection.connect(str(path))
    return connection


def listen(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(str(path))
    listener.listen()
    return listener


def receive(connection):
    """The bytes and the descriptors. There are no bytes after a hang-up."""
    try:
        return socket.recv_fds(connection, MAX_BYTES, MAX_FDS)[:2]
    except ConnectionResetError:
        return b"", []


def close_all(fds):
    for fd in fds:
        os.close(fd)

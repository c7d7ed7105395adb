# SPDX-License-Identifier: MIT
"""A daemon with a release's configuration, and the commands that are run against it."""
import fcntl
import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import facts
import wire
from build import BUILD, PATIENCE, Broken, lines_of, output_of

FIRST_PASSED_FD = 3


class Daemon:
    """It plays the service manager: `store` has what the daemon stores, by name."""

    def __init__(self, release, program=BUILD / "daemon/verbsd"):
        self.release, self.program = release, program
        self.store, self.pid, self.readiness = {}, None, queue.Queue()

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="verbsd."))
        self.runtime = self.directory / "run"
        # Where programs find the sockets. The recorder puts its own in between.
        self.sockets = self.runtime
        shutil.copyfile(self.release / "verbsd.conf", self.directory / "verbsd.conf")
        (self.directory / "conf.d").mkdir()
        (self.directory / "conf.d/us.conf").write_text(f"[tenant scene]\nusers = {os.geteuid()}\n")
        self.notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notify.bind(str(self.directory / "notify"))
        self.listener = threading.Thread(target=self.listen)
        self.listener.start()
        return self

    def __exit__(self, _kind, error, _trace):
        status = self.halt(signal.SIGTERM) if self.pid else 0
        self.notify.shutdown(socket.SHUT_RD)
        self.listener.join()
        wire.close_all([self.notify.detach(), *self.store.values()])
        log = "".join(path.read_text() for path in self.directory.glob("log"))
        shutil.rmtree(self.directory)
        if isinstance(error, (Broken, OSError, queue.Empty)) or (status != 0 and not error):
            raise Broken(f"{error or 'the daemon failed'}\nThe daemon's log:\n{log}") from error

    def listen(self):
        while (packet := wire.receive(self.notify))[0]:
            said = dict(line.split("=", 1) for line in packet[0].decode().splitlines())
            if "FDSTORE" in said:
                self.store[said["FDNAME"]] = packet[1][0]
            elif "FDSTOREREMOVE" in said and said["FDNAME"] in self.store:
                os.close(self.store.pop(said["FDNAME"]))
            elif "READY" in said or "BARRIER" in said:
                self.readiness.put(None)

    def catch_up(self):
        self.notify.sendto(b"BARRIER=1", self.notify.getsockname())
        self.readiness.get(timeout=PATIENCE)

    def start(self):
        self.catch_up()
        # Out of the way of the numbers that they are to have.
        fds = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, FIRST_PASSED_FD + len(self.store))
               for fd in self.store.values()]
        actions = [(os.POSIX_SPAWN_OPEN, 2, str(self.directory / "log"),
                    os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)]
        actions += [(os.POSIX_SPAWN_DUP2, fd, FIRST_PASSED_FD + i) for i, fd in enumerate(fds)]
        environment = dict(os.environ, NOTIFY_SOCKET=self.notify.getsockname(), JOURNAL_STREAM="")
        if fds:
            environment.update(LISTEN_FDS=str(len(fds)), LISTEN_FDNAMES=":".join(self.store))
        script = '[ -z "$LISTEN_FDS" ] || export LISTEN_PID=$$; exec "$@"'
        self.pid = os.posix_spawnp(
            "sh", ["sh", "-c", script, "sh", self.program, "--config",
                   self.directory / "verbsd.conf", "--runtime-dir", self.runtime, "--soft"],
            environment, file_actions=actions)
        wire.close_all(fds)
        self.readiness.get(timeout=PATIENCE)

    def halt(self, number):
        pid, self.pid = self.pid, None
        os.kill(pid, number)
        return os.waitpid(pid, 0)[1]

    def run(self, command, statuses=(0,), **variables):
        return run(self.release, self.sockets, command, statuses, **variables)


def environment_for(sockets, **variables):
    return dict(os.environ, PATH=f"{BUILD}/client:{BUILD}/daemon:{os.environ['PATH']}",
                VERBSD_SOCKET=str(sockets / "socket"), **variables)


def run(release, sockets, command, statuses=(0,), **variables):
    return output_of("sh", "-c", command, statuses=statuses, cwd=release,
                     env=environment_for(sockets, **variables))


def commands_of(release):
    """Each with the exit statuses that it may have."""
    for line in lines_of(release / "commands"):
        statuses, command = line.split(maxsplit=1)
        yield command, [int(status) for status in statuses.split("|")]


def advance(tour):
    tour.stdin.write(b"\n")
    if not tour.stdout.readline():
        raise Broken("the tour failed")


def play(daemon, interlude=lambda: None):
    """Runs the release's commands beside the tour, and returns the facts of their output."""
    found = set()
    # In the order of their names, which is the one that they have after a restart.
    for name in "guest", "job":
        daemon.run(f"verbsctl provision apply documents/{name}.json")
    with subprocess.Popen([BUILD / "tests/compat/tour", daemon.sockets / "provisions/job/socket"],
                          env=environment_for(daemon.sockets), bufsize=0, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as tour:
        if not tour.stdout.readline():
            raise Broken("the tour failed")
        interlude()
        advance(tour)
        sessions = json.loads(daemon.run("verbsctl sessions --json"))
        ids = {session["tenant"]: str(session["id"]) for session in sessions}
        for command, statuses in commands_of(daemon.release):
            found |= facts.of_output(command, daemon.run(command, statuses, SESSION=ids["scene"],
                                                         HELD=ids["job"]))
        tour.stdin.write(b"\n")
    if tour.returncode != 0:
        raise Broken("the tour failed")
    return found


def check(release):
    with Daemon(release) as daemon:
        daemon.start()
        facts.check(release / "output", play(daemon))

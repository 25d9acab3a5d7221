"""A laptop and three hosts, made of Linux namespaces, on a bridge with no route out.

The hosts lie inside the laptop's PID namespace, whose first process ends when its pipe from the tests closes.
All their files are in memory. So nothing stays behind, even if the tests are killed.
"""

import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.programs import lacking, require

CHECKOUT = Path(__file__).parents[2]
USER, HOME = "lab", "/run/home"
LAPTOP = "10.77.0.1"
HOSTS = {"ada": "10.77.0.11", "ben": "10.77.0.12", "cy": "10.77.0.13"}
_ENVIRONMENT = {"HOME": HOME, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
_NAMESPACES = ("--net", "--pid", "--mount", "--uts", "--ipc")

_OWN_FILES = f"""
mount -t tmpfs -o mode=755 none /run
mkdir -m 1777 /run/tmp; mkdir /run/sshd /run/etc {HOME} {HOME}/.ssh
for kept in {shlex.join(path for path in {sys.prefix, sys.base_prefix} if path.startswith("/tmp/"))}; do
    mkdir -p "/run$kept"; mount --bind "$kept" "/run$kept"
done
mount --rbind /run/tmp /tmp
mount -t tmpfs none /dev/shm
(echo '{USER}:*:0:0::{HOME}:/bin/bash'; grep -v '^{USER}:' /etc/passwd) >/run/etc/passwd
printf '%s %s\\n' 127.0.0.1 localhost {" ".join(f"{ip} {name}" for name, ip in HOSTS.items())} >/run/etc/hosts
echo 'hosts: files' >/run/etc/nsswitch.conf
for file in passwd hosts nsswitch.conf; do mount --bind /run/etc/$file /etc/$file; done
ip link set lo up
"""


class Machine:
    def __init__(self, name, address, inside=None):
        self.name, self.address = name, address
        # The shell stays as the first process, to reap orphans.
        script = f"set -e; {_OWN_FILES}\necho {name} >/proc/sys/kernel/hostname; echo up; read -r _"
        outer = inside._enter if inside else []
        self._process = subprocess.Popen(
            [*outer, "unshare", *_NAMESPACES, "--fork", "--mount-proc", "bash", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ENVIRONMENT,
            cwd="/",
        )
        assert self._process.stdout.readline() == b"up\n", f"{name} did not start"
        self._first = psutil.Process(self._process.pid).children(recursive=True)[-1]
        self._enter = ["nsenter", f"--target={self._first.pid}", *_NAMESPACES]
        self.home = self.path(HOME)

    def path(self, inside):
        """One of this machine's files, as the tests can reach it."""
        return Path(f"/proc/{self._first.pid}/root{inside}")

    def start(self, command):
        return subprocess.Popen(
            [*self._enter, "bash", "-c", f"cd; [ ! -f .bashrc ] || . .bashrc; {command}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_ENVIRONMENT,
            text=True,
        )

    def run(self, command, status=0):
        return finish(self.start(command), status)

    def commands(self):
        """The command line of each process but the first."""
        lines = []
        for process in self.path("/proc").iterdir():
            if process.name.isdigit() and process.name != "1":
                with suppress(OSError):
                    lines.append((process / "cmdline").read_text().replace("\0", " ").strip())
        return list(filter(None, lines))

    def power_off(self):
        self._process.communicate(timeout=60)


class Lab:
    def __init__(self, laptop):
        self.laptop = laptop
        laptop.run(
            f"ip link add lan type bridge && ip address add {LAPTOP}/24 dev lan && ip link set lan up"
            " && ssh-keygen -q -t ed25519 -N '' -f .ssh/dflnet"
        )
        self.hosts = [self._plug_in(Machine(name, address, laptop)) for name, address in HOSTS.items()]
        self.head, *self.workers = self.hosts

    def _plug_in(self, host):
        status = Path(f"/proc/{host._first.pid}/status").read_text()
        pid_on_laptop = status.partition("NSpid:")[2].splitlines()[0].split()[-2]
        self.laptop.run(
            f"ip link add name {host.name} type veth peer name eth0 netns {pid_on_laptop}"
            f" && ip link set dev {host.name} master lan up"
        )
        (host.home / ".ssh/authorized_keys").write_bytes((self.laptop.home / ".ssh/dflnet.pub").read_bytes())
        host.run(
            f"ip address add {host.address}/24 dev eth0 && ip link set eth0 up"
            " && ssh-keygen -q -t ed25519 -N '' -f /run/etc/host_key"
            " && $(command -v sshd) -f /dev/null -h /run/etc/host_key -o PasswordAuthentication=no"
        )
        return host

    def pull_the_plug(self, host):
        """The cable first, so that no peer is told that a connection has closed."""
        self.laptop.run(f"ip link set dev {host.name} down")
        host.power_off()
        self.hosts.remove(host)


@contextmanager
def lab():
    require("unshare", "nsenter", "ip", "ssh", "sshd", "ssh-keygen", "rsync", "flock", "uptime")
    if os.geteuid() or subprocess.run(["unshare", *_NAMESPACES, "--fork", "--mount-proc", "true"]).returncode:
        lacking("root, with the right to make namespaces")
    laptop = Machine("laptop", LAPTOP)
    try:
        yield Lab(laptop)
    finally:
        laptop.power_off()


def finish(process, status=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == status, output
    return output


def eventually(question, seconds=240):
    """The first true answer, or the last one."""
    deadline = time.monotonic() + seconds
    while not (answer := question()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return answer

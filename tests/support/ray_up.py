"""The shipped ssh file on the test hosts, changed only in its addresses, its user and its install step."""

import shutil
import site
import sys

import yaml

from tests.support.hosts import CHECKOUT, LAPTOP, USER, finish

CLUSTER_FILE = "deploy/ray-ssh.yaml"
INSTALLED = "dflnet-cluster"

# The hosts reach no registry. They get an environment that borrows the tests' libraries, and a pip that does
# nothing. The rest of the shipped install script runs as it is.
_BORROW_LIBRARIES = f"""
cd ~/{INSTALLED} && {sys.executable} -m venv --without-pip .venv && ln -sf /bin/true .venv/bin/pip &&
printf '%s\\n' "$PWD" {site.getsitepackages()[0]} >$(echo .venv/lib/*/site-packages)/borrowed.pth &&
for entry in ray:ray.scripts.scripts dflnet:dflnet.cli.main; do
    printf '#!%s\\nfrom %s import main\\nmain()\\n' "$PWD/.venv/bin/python" ${{entry#*:}} >.venv/bin/${{entry%:*}}
    chmod +x .venv/bin/${{entry%:*}}
done
"""


def check_out(lab):
    """Give the laptop a copy of the checkout, which later edits cannot change, and fill the file in."""
    copy = lab.laptop.home / "checkout"
    for folder in ("dflnet", "configs", "deploy"):
        shutil.copytree(CHECKOUT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / file, copy)
    for private in (".venv", ".git", "runs"):
        (copy / private).mkdir()
        (copy / private / "not-for-the-hosts").touch()

    config = yaml.safe_load((copy / CLUSTER_FILE).read_text())
    config["provider"].update(head_ip=lab.head.address, worker_ips=[host.address for host in lab.workers])
    config["auth"]["ssh_user"] = USER
    config["setup_commands"].insert(0, _BORROW_LIBRARIES)
    (copy / CLUSTER_FILE).write_text(yaml.safe_dump(config))


def hurry(lab):
    """Ray takes a minute or two to give up on a silent host or head. Here it takes about 15 s."""
    for host in lab.hosts:
        (host.home / ".bashrc").write_text(
            "export RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=2000\n"
            "export RAY_gcs_rpc_server_reconnect_timeout_s=15 RAY_raylet_liveness_self_check_interval_ms=1000\n"
        )


def catch_usage_reports(lab):
    """Stand in for Ray's report server. A visit leaves the file `usage-report` in the laptop's home."""
    with lab.head.path("/etc/hosts").open("a") as names:
        names.write(f"{LAPTOP} usage-stats.ray.io\n")
    server = f"import socket; socket.create_server(('{LAPTOP}', 443)).accept(); open('usage-report', 'w')"
    lab.laptop.run(f'{sys.executable} -c "{server}" >/dev/null 2>&1 &')


def start_ray(lab, command, arguments):
    """One of Ray's cluster commands, typed on the laptop."""
    program = f"{sys.executable} -m ray.scripts.scripts"
    return lab.laptop.start(f"cd checkout && {program} {command} {CLUSTER_FILE} {arguments}")


def ray(lab, command, arguments):
    return finish(start_ray(lab, command, arguments))

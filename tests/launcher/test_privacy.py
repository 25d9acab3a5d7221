import ipaddress
import socket
import subprocess

from dflnet import launch
from tests.support.launches import launching, on_actors
from tests.support.programs import require, require_namespaces
from tests.support.runs import logged, small

# A namespace that looks connected: it has an address and a default route, but the cable leads back into it.
NAMESPACE = """
    ip link set lo up
    ip link add wire type veth peer name loose
    for end in wire loose; do ip link set $end addrgenmode none; ip link set $end up; done
    ip address add 192.0.2.1/24 dev wire
    ip route add default via 192.0.2.2
    "$@"
    grep wire: /proc/net/dev >"$HOME/after_run"
    python3 -c 'import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b".", ("192.0.2.2", 9))'
    grep wire: /proc/net/dev >"$HOME/after_control"
"""


def packets_sent(path):
    return int(path.read_text().split()[10])


def test_by_default_it_listens_on_loopback_and_sends_nothing_off_the_machine(tmp_path):
    require_namespaces()
    require("ip", "ss", "nsenter")
    home = tmp_path / "home"
    home.mkdir()
    config = on_actors(rounds=60, protocol="tests.support.probes:Slow", metrics={})
    prefix = ["unshare", "--map-root-user", "--net", "env", f"HOME={home}", "sh", "-ec", NAMESPACE, "sh"]
    with launching(tmp_path, config, prefix=prefix) as run:
        run.reach(2)
        inside = ["nsenter", "--target", str(run.process.pid), "--user", "--net", "--preserve-credentials"]
        sockets = subprocess.check_output([*inside, "ss", "-Hltun"], text=True)
        assert run.finish()[0] == 0

    addresses = [
        line.split()[4].rpartition(":")[0].strip("[]").removeprefix("::ffff:")
        for line in sockets.splitlines()
    ]
    assert len(addresses) > 5 + 1
    assert all(address != "*" and ipaddress.ip_address(address).is_loopback for address in addresses), sockets
    assert packets_sent(home / "after_run") == 0 < packets_sent(home / "after_control")
    assert sorted(path.name for path in home.iterdir()) == ["after_control", "after_run"]


def test_a_busy_metrics_port_does_not_end_a_run(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        assert launch(small(metrics={"port": port}), tmp_path).summary["status"] == "completed"
    assert f":{port}/" not in logged(tmp_path, "exporter_started")[0]["url"]

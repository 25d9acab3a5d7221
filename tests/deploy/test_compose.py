import configparser
import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.programs import require

DEPLOY = Path(__file__).parents[2] / "deploy"
FILES = ["compose.yaml", "compose.desktop.yaml"]


def services(name):
    require("docker-compose")
    command = ["docker-compose", "-f", DEPLOY / name, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command))["services"]


def on_this_machine(service, path):
    """The file that a container finds at `path`."""
    (mount,) = [it for it in service["volumes"] if Path(path).is_relative_to(it["target"])]
    return Path(mount["source"], Path(path).relative_to(mount["target"]))


@pytest.mark.parametrize("name", FILES)
def test_compose_accepts_the_file_with_pinned_images_and_mounts_that_exist(name):
    found = services(name)
    prometheus, grafana = found["prometheus"], found["grafana"]
    assert all(re.search(r":v?\d+\.\d+\.\d+$", service["image"]) for service in found.values())
    assert on_this_machine(prometheus, prometheus["command"][0].removeprefix("--config.file=")).is_file()
    assert on_this_machine(grafana, "/etc/grafana/grafana.ini").is_file()
    assert on_this_machine(grafana, grafana["environment"]["DFLNET_DASHBOARDS"] + "/dflnet.json").is_file()


def test_on_linux_both_share_the_machines_network_and_listen_on_loopback():
    found = services("compose.yaml")
    assert {service["network_mode"] for service in found.values()} == {"host"}
    assert "--web.listen-address=127.0.0.1:9090" in found["prometheus"]["command"]
    assert found["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"


def test_on_docker_desktop_ports_are_published_on_loopback():
    found = services("compose.desktop.yaml")
    assert "host" not in {service["network_mode"] for service in found.values()}
    published = {
        (it["host_ip"], it["published"]) for service in found.values() for it in service.get("ports", [])
    }
    assert published == {("127.0.0.1", "3000"), ("127.0.0.1", "9090")}


def test_docker_desktop_scrapes_the_same_ports_under_another_name():
    linux, desktop = (
        (DEPLOY / "prometheus" / name).read_text() for name in ("prometheus.yml", "desktop.yml")
    )
    assert yaml.safe_load(desktop) == yaml.safe_load(linux.replace("127.0.0.1", "host.docker.internal"))


def test_grafana_has_no_account_and_does_not_call_out():
    settings = configparser.ConfigParser()
    settings.read(DEPLOY / "grafana" / "grafana.ini")
    assert settings.getboolean("security", "disable_initial_admin_creation")
    assert not settings.getboolean("auth.basic", "enabled")
    assert settings["auth.anonymous"]["org_role"] == "Viewer"
    assert set(settings["analytics"].values()) == {"false"}
    assert settings.getboolean("plugins", "preinstall_disabled")

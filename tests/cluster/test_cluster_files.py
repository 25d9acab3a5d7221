"""Both `ray up` files, checked with no traffic."""

import json
import os
import subprocess
import tomllib

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from tests.support.hosts import CHECKOUT


def prepared(name):
    return prepare_config(yaml.safe_load((CHECKOUT / f"deploy/ray-{name}.yaml").read_text()))


@pytest.mark.parametrize("name", ["ssh", "aws"])
def test_rays_own_validator_accepts_the_file(name):
    validate_config(prepared(name))


@pytest.mark.parametrize("name", ["ssh", "aws"])
def test_authentication_is_on_and_usage_reports_and_rays_dashboard_are_off(name):
    config = prepared(name)
    assert config["auth_mode"] == "token"
    assert "security_group" not in config["provider"]
    words = set(config["head_start_ray_commands"][-1].split())
    assert {"RAY_USAGE_STATS_REPORT_URL=", "--disable-usage-stats", "--include-dashboard=false"} <= words


def test_both_files_send_all_that_the_package_is_built_from():
    mounts = prepared("ssh")["file_mounts"]
    assert prepared("aws")["file_mounts"] == mounts
    assert all((CHECKOUT / path).exists() for path in mounts.values())
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert {"dflnet", "pyproject.toml", project["readme"], *project.get("license-files", [])} <= {
        *mounts.values()
    }


def test_aws_runs_none_of_rays_default_install_commands():
    config, ours = prepared("aws"), yaml.safe_load((CHECKOUT / "deploy/ray-aws.yaml").read_text())
    assert config["head_setup_commands"] == config["worker_setup_commands"] == ours["setup_commands"]


def test_the_aws_head_gives_its_workers_its_own_image(tmp_path):
    config = prepared("aws")
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    (tmp_path / "cloud-init").write_text("#!/bin/sh\necho ami-0123\n")
    (tmp_path / "cloud-init").chmod(0o755)
    (command,) = (line for line in config["head_start_ray_commands"] if "cloud-init" in line)
    subprocess.run(
        ["bash", "-c", command], env={"HOME": tmp_path, "PATH": f"{tmp_path}:{os.defpath}"}, check=True
    )
    for machine in config["available_node_types"].values():
        machine["node_config"]["ImageId"] = "ami-0123"
    assert json.loads((tmp_path / "ray_bootstrap_config.yaml").read_text()) == config

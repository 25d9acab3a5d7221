import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from dflnet.monitor.metrics import HELP

ROOT = Path(__file__).parents[2]
GRAFANA = ROOT / "deploy" / "grafana"
COMMITTED = (GRAFANA / "dashboards" / "dflnet.json").read_text()
PANELS = [panel for panel in json.loads(COMMITTED)["panels"] if panel["type"] != "row"]


def test_the_committed_dashboard_is_the_generators_output():
    generated = subprocess.check_output([sys.executable, ROOT / "tools" / "dashboard"], text=True)
    assert json.loads(generated) == json.loads(COMMITTED)


def test_every_query_reads_the_chosen_run_from_the_provisioned_source():
    provisioned = yaml.safe_load((GRAFANA / "provisioning" / "datasources" / "prometheus.yml").read_text())
    (source,) = provisioned["datasources"]
    for target in (target for panel in PANELS for target in panel["targets"]):
        assert target["datasource"]["uid"] == source["uid"]
        assert target["expr"].count("dflnet_") == target["expr"].count('{run="$run"') > 0


def test_no_two_panels_overlap():
    places = [panel["gridPos"] for panel in PANELS]
    cells = [(it["x"] + x, it["y"] + y) for it in places for x in range(it["w"]) for y in range(it["h"])]
    assert len(cells) == len(set(cells))
    assert max(cells)[0] < 24


def test_the_alerts_and_the_manual_name_the_metrics_that_exist():
    def named(path):
        return set(re.findall(r"dflnet_(\w+)", (ROOT / path).read_text()))

    assert named("deploy/prometheus/alerts.yml") <= set(HELP)
    assert named("docs/monitoring.md") == set(HELP)

import shutil
import subprocess

import pytest
import yaml

from tests.support.commands import ROOT, need

pytestmark = pytest.mark.servers

PREDICT = 'cxrflow_requests_total{route="/predict", status="%s"}'
DROPPED = 'cxrflow_records_dropped_total{instance="%s"}'
# For each alert: how often it is sampled, then series that must keep it quiet and series that must fire it.
CASES = {
    "CxrflowDrift": ("1m", {"cxrflow_drift": "0.2x100"}, {"cxrflow_drift": "0.3x100"}),
    "CxrflowErrors": (
        "1m",
        {PREDICT % 200: "0+100x100", PREDICT % 422: "0+50x100", PREDICT % 503: "0+1x100"},
        {PREDICT % 200: "0+100x100", PREDICT % 503: "0+10x100"},
    ),
    "CxrflowChampionRefused": ("1m", {"cxrflow_champion_refused": "0x100"}, {"cxrflow_champion_refused": "1x100"}),
    "CxrflowChampionOld": (
        "1d",
        {"cxrflow_model_created_seconds": "8000000x100"},
        {"cxrflow_model_created_seconds": "1x100"},
    ),
    "CxrflowBelowFloor": ("1m", {"cxrflow_below_floor": "1x50 0x50"}, {"cxrflow_below_floor": "0x50 1x50"}),
    # Drops that are long past, then a restart; and one drop on one pod of two.
    "CxrflowRecordsDropped": (
        "1m",
        {DROPPED % "a": "0x20 7x70 0x10"},
        {DROPPED % "a": "0x100", DROPPED % "b": "0x95 1x5"},
    ),
}


@pytest.mark.parametrize("alert", CASES)
def test_an_alert_fires_when_it_should_and_not_before(alert, tmp_path):
    need(shutil.which("promtool"), "promtool is not on PATH")
    interval, quiet, firing = CASES[alert]
    tests = [
        {
            "interval": interval,
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)',
                    "eval_time": f"100{interval[-1]}",
                    "exp_samples": [{"labels": "{}", "value": count}],
                }
            ],
        }
        for count, series in enumerate([quiet, firing])
    ]
    suite = {"rule_files": [str(ROOT / "infra/alerts.yaml")], "evaluation_interval": interval, "tests": tests}
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    done = subprocess.run(["promtool", "test", "rules", tmp_path / "suite.yaml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

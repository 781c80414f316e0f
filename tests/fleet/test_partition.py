"""Links between machines recover by themselves. How soon is for bench/fleet.py to say."""

import time

import marcnet
from marcnet.fleet import ssh
from marcnet.runtime.blocking import complete
from tests.fleet.clocks import first_news, heard, partition, start_clocks


def test_fresh_values_flow_after_a_partition_and_after_a_silent_reboot(three, workdir):
    file = start_clocks(three, workdir)
    first, second, _ = three.hosts
    began, healed = partition(three, 3)
    for host in (first, second):
        first_news(host, healed)
        _, sent_at = heard(host)
        assert not ((began < sent_at) & (sent_at < began + 2)).any()  # the backlog

    second.power_off()
    complete(ssh.disconnect("car2"))
    second.boot()
    rebooted = time.monotonic()
    second.start_as_at_boot()
    for host in (first, second):
        first_news(host, rebooted)

    lives = [marcnet.load(run["run"]).summary["agents"] for run in marcnet.down(file)["runs"]]
    statuses = sorted((agents["a"]["status"], agents["b"]["status"]) for agents in lives)
    assert statuses == [("absent", "died"), ("absent", "stopped"), ("stopped", "absent")]

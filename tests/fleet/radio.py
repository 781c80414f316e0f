"""Real packet loss, blocked UDP and changing addresses, for the hosts of `hosts.py`."""

from contextlib import ExitStack, contextmanager

from tests.fleet.hosts import shell


@contextmanager
def losing(lab, percent, hosts):
    """These hosts and the laptop lose this share of the packets that come to them."""
    chance, name = f"numgen random mod 100 < {percent}", lab.laptop.name
    # On the laptop, only the lab's own interface.
    chain = f"type filter hook input priority 0; iifname {name} {chance} drop;"
    with ExitStack() as undo:
        for host in hosts:
            undo.enter_context(host.dropping(f"iifname eth0 {chance}"))
        shell("nft", f"table inet {name} {{ chain in {{ {chain} }}; }}")
        undo.callback(shell, "nft", f"delete table inet {name}")
        yield


@contextmanager
def readdressed(host, known_to_ssh):
    """As after a new DHCP lease. If it is `known_to_ssh`, the host's name leads there."""
    lab, old, new = host.lab, host.address, f"{host.lab.subnet}.{host.number + 100}"
    ip = ("nsenter", f"--net=/proc/{host.process.pid}/ns/net", "ip", "address")
    config = lab.ssh_config.read_text()
    shell(*ip, "delete", f"{old}/24", "dev", "eth0")
    shell(*ip, "add", f"{new}/24", "dev", "eth0")
    if known_to_ssh:
        with lab.known_hosts.open("a") as file:
            file.write(f"{new} {host.host_key}")
        lab.ssh_config.write_text(config.replace(f"{old}\n", f"{new}\n"))
    try:
        yield new
    finally:
        lab.ssh_config.write_text(config)
        shell(*ip, "delete", f"{new}/24", "dev", "eth0")
        shell(*ip, "add", f"{old}/24", "dev", "eth0")

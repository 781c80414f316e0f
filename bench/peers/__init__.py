"""The comparison with other runtimes that `against_peers.py` runs.

In the peers' environment: `__main__` starts an agent, `workload` says what it computes, and each
`*_peer` carries its messages. In marcnet's: `contenders` lists the rows, `measure` runs one,
`process` bounds it, and `report` presents the figures. Both use `isolation`.
"""

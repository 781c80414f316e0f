"""The user's own code: read once for a run, and imported from that copy wherever the run goes.

snapshot     which files are the user's, and their text
importer     imports from a snapshot, apart from the rest of the process
isolation    what a fork would otherwise share or lose: random generators, buffers, log levels
fingerprint  tells whether a class that has no file has changed
"""

from marcnet.usercode.importer import current, is_ours, load, plugin_file, use
from marcnet.usercode.snapshot import Snapshot

__all__ = ["Snapshot", "current", "is_ours", "load", "plugin_file", "use"]

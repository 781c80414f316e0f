"""Where the cars are: from Motive, from a tracker that is a plug-in, or from their own odometry."""

from marcnet.vehicles.tracking.pose import Pose
from marcnet.vehicles.tracking.tracker import Tracker

__all__ = ["Pose", "Tracker"]

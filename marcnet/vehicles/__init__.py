"""Cars that agents drive: real, emulated behind pseudo-terminals, or simulated.

settings    the `[cars]` table and each agent's `car`
protocol    what a guard and the lab computer say; `connections` carries it
checks      what a fleet must meet; `plugins` makes a user's board or tracker
report      what a car tells its law
boards/     motor-board protocols, the serial port, and boards with their own I/O
tracking/   OptiTrack's NatNet, trackers that are plug-ins, and odometry
motion/     pure array code: the limits, the car model, the score, the simulator's cars
safety/     on the car: the guard, and the `Driver` through which an agent reaches it
station/    on the lab computer: the bridge, the pre-flight check, the stop, the `Operator`
emulation/  boards and a tracker in software

Nothing is imported here, so that reading the settings costs only msgspec.
"""

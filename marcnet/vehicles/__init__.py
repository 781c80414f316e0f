"""Cars that agents drive: real, emulated behind pseudo-terminals, or simulated.

settings    the `[cars]` table and each agent's `car`
protocol    what a guard and the lab computer say; `connections` carries it
boards/     motor-board protocols and the serial port
tracking/   OptiTrack's NatNet
motion/     pure array code: the limits, the car model, the score, the simulator's cars
safety/     on the car: the guard, and the `Driver` through which an agent reaches it
station/    on the lab computer: the bridge, the pre-flight check, the stop, the `Operator`
emulation/  boards and a tracker in software

Nothing is imported here, so that reading the settings costs only msgspec.
"""

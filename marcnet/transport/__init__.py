"""Messages between agents: the rules for frames, liveness and lockstep, and sockets and keys."""

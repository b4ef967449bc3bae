"""Live recognition: the device loop and the network protocols."""

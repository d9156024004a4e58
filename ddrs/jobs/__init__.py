"""What a step needs from a machine or a cluster: a lock, devices, processes and another try."""

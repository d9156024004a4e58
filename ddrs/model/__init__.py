"""The Transformer, in its three forms, and the folder that stores one."""

"""The Transformer, in its autoregressive and CTC forms, and the folder that stores one."""

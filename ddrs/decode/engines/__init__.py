"""Engines turn batches of subword ids into translations. Each is imported only when it is used."""

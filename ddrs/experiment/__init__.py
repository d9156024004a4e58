"""The config schema, and the plan that turns its variants into steps."""

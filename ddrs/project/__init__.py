"""A user's own folder, in which the installed workflow runs."""

# Keep to these keys: each replaces that of the user's site profile.

# Fingerprints decide what runs again. An edited rule or other threads must not retrain a model.
rerun-triggers: [mtime]

# Every output is written whole or not at all, under locks that expire with their holders. So a run
# that was killed needs no --unlock and no --rerun-incomplete.
nolock: true
ignore-incomplete: true

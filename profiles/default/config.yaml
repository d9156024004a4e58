# Fingerprints decide what runs again. An edited rule or other threads must not retrain a model.
# Keep this the only key: any other would replace that of the user's site profile.
rerun-triggers: [mtime]

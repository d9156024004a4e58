"""Training steps, before and after they run."""

ROLES = {"teacher-1": "teacher", "ddrs-no-rl": "student", "ddrs": "finetune"}


def ready(lab, variant, student=None, **training):
    """The folder of a variant's last step, with all before it done."""
    overrides = {"student": student or {}}
    overrides[ROLES[variant]] = overrides.get(ROLES[variant], {}) | {"training": training}
    return lab.run_inputs(lab.plan(**overrides).models[variant].model)


def weights(folder):
    return (folder.output / "model.safetensors").read_bytes()


def history(folder):
    rows = folder.read_history()
    return [{k: v for k, v in row.items() if "second" not in k} for row in rows]

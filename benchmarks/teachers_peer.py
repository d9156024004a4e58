"""fairseq's side of teachers.py, which starts it in fairseq's environment and gives it orders."""

import json
import sys
import time
from typing import Any

import torch
from fairseq import options, tasks
from fairseq.data.language_pair_dataset import collate
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.sequence_generator import SequenceGenerator
from fairseq.trainer import Trainer

PAD, END = 1, 2
PARTS = {
    "attention.block.query_key_value": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attention.block.output": ["self_attn.out_proj"],
    "attention.norm": ["self_attn_layer_norm"],
    "cross_attention.block.query": ["encoder_attn.q_proj"],
    "cross_attention.block.key_value": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_attention.block.output": ["encoder_attn.out_proj"],
    "cross_attention.norm": ["encoder_attn_layer_norm"],
    "feedforward.block.expand": ["fc1"],
    "feedforward.block.output": ["fc2"],
    "feedforward.norm": ["final_layer_norm"],
}


def sample(pairs: list[list[list[int]]]) -> Any:
    rows = [
        {"id": i, "source": torch.tensor([*source, END]), "target": torch.tensor([*target, END])}
        for i, (source, target) in enumerate(pairs)
    ]
    return collate(rows, PAD, END)


def adopt(model: Any, ours: dict[str, torch.Tensor]) -> None:
    """Give it the weights of a ddrs teacher with shared embeddings and sinusoidal positions."""
    theirs = model.state_dict()
    table = ours.pop("embeddings.source")
    theirs["encoder.embed_tokens.weight"].copy_(table[[1, 0, *range(2, len(table))]])
    for name, tensor in ours.items():
        stack, *middle, kind = name.split(".")
        layer, part = ".".join([stack, *middle[:2]]), ".".join(middle[2:])
        names = [f"{layer}.{x}" for x in PARTS[part]] if part else [f"{stack}.layer_norm"]
        for target, piece in zip(names, tensor.chunk(len(names)), strict=True):
            theirs[f"{target}.{kind}"].copy_(piece)
    for stack in (model.encoder, model.decoder):  # ours count positions from 0, and theirs from 2
        positions = stack.embed_positions
        waves = positions.get_embedding(len(positions.weights), positions.embedding_dim)
        positions.weights = torch.cat([torch.zeros_like(waves[:2]), waves])


def main() -> None:
    order = json.loads(sys.stdin.readline())
    cfg = convert_namespace_to_omegaconf(
        options.parse_args_and_arch(options.get_training_parser(), order["arguments"])
    )
    task = tasks.setup_task(cfg.task)
    trainer = Trainer(cfg, task, task.build_model(cfg.model), task.build_criterion(cfg.criterion))
    updates = [[sample(bucket) for bucket in update] for update in order["updates"]]

    teacher = task.build_model(cfg.model)
    adopt(teacher, torch.load(order["weights"]))
    teacher.prepare_for_inference_(cfg)
    limits = {"max_len_a": 2, "max_len_b": 8, "len_penalty": order["length_penalty"]}
    search = SequenceGenerator([teacher], task.target_dictionary, order["beam"], **limits)
    batches = [sample([[ids, []] for ids in batch]) for batch in order["batches"]]

    def translate(batch: Any) -> list[list[int]]:
        found = search.generate([teacher], batch, bos_token=0)  # where ours starts
        return [found[i][0]["tokens"][:-1].tolist() for i in batch["id"].argsort()]

    for line in sys.stdin:
        start, found = time.perf_counter(), []
        if line == "train\n":
            for update in updates:
                trainer.train_step(update)
        else:
            found = [ids for batch in batches for ids in translate(batch)]
        seconds = time.perf_counter() - start
        print(json.dumps({"seconds": seconds, "found": found}), flush=True)


if __name__ == "__main__":
    main()

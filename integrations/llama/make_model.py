"""Writes a tiny model for llama-server: `make_model.py TOKENIZER.json OUT.gguf`.

It has a real tokenizer, and weights that make its next token depend on the last one alone. It says "Done.", calls
`read` on one of many logs, and ends. With a limit of one token, it only says "Done."
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

WIDTH: int = 32
CALLS: int = 4000

tokenizer = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
tokens: list[str] = sorted(vocabulary, key=vocabulary.__getitem__)
control: set[str] = {added["content"] for added in tokenizer["added_tokens"]}
done, first_call, end = len(tokens), len(tokens) + 1, vocabulary["<|im_end|>"]
calls = [json.dumps({"name": "read", "arguments": {"path": f"logs/{n}.log"}}) for n in range(CALLS)]
# The vocabulary spells a space and a line feed with other letters.
tokens += ["Done."] + [f"\n<tool_call>\n{call}\n</tool_call>".replace(" ", "Ġ").replace("\n", "Ċ") for call in calls]

# A token's embedding says which of three steps comes next, and each step has its tokens in the output layer.
embeddings, output = np.zeros((2, len(tokens), WIDTH), np.float32)
embeddings[:done, 0] = embeddings[done, 1] = embeddings[first_call:, 2] = 1
output[done, 0] = output[first_call:, 1] = output[end, 2] = 10

writer = gguf.GGUFWriter(sys.argv[2], "llama")
writer.add_context_length(65536)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(WIDTH)
writer.add_block_count(1)
writer.add_head_count(1)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens])
writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]])
writer.add_eos_token_id(end)
writer.add_add_bos_token(False)
writer.add_tensor("token_embd.weight", embeddings)
writer.add_tensor("output.weight", output)
for name in ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"]:
    writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
for name in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]:
    writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float32))
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

import importlib
import json
import shutil
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import jittensor as jt
from tests.examples.test_training import EXAMPLES, run

with mock.patch.object(sys, "path", [str(EXAMPLES), *sys.path]):
    generate, llama = importlib.import_module("generate"), importlib.import_module("llama")

END = 256
CONFIG = {
    "model_type": "llama", "vocab_size": 257, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 400, "rope_theta": 500.0,
    "rms_norm_eps": 1e-5, "tie_word_embeddings": True, "eos_token_id": END,
}  # fmt: skip
TEMPLATE = """{% for message in messages %}
    {% if message.content == "no" %}{{ raise_exception("not that") }}{% endif %}
{{ message.role }}: {{ message.content }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}assistant:{% endif %}"""
PROMPT = list(range(40, 70))


def random_weights():
    rng = np.random.default_rng(0)
    layer = {"input_layernorm": (64,), "post_attention_layernorm": (64,), "mlp.down_proj": (64, 96)}
    layer |= {f"mlp.{name}_proj": (96, 64) for name in ("gate", "up")}
    layer |= {f"self_attn.{name}_proj": (32 if name in "kv" else 64, 64) for name in "qkvo"}
    shapes = {"embed_tokens": (257, 64), "norm": (64,)}
    shapes |= {f"layers.{index}.{name}": shape for index in range(2) for name, shape in layer.items()}
    arrays = {name: (len(shape) == 1) + 0.15 * rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return {f"model.{name}.weight": jt.from_numpy(array).bfloat16() for name, array in arrays.items()}


def edit(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


@pytest.fixture
def folder(tmp_path):
    """A random Llama whose tokens are bytes."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens(["<end>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    edit(tmp_path / "config.json", **CONFIG)
    edit(tmp_path / "tokenizer_config.json", chat_template=TEMPLATE, eos_token="<end>")
    jt.serialization.save_safetensors(random_weights(), tmp_path / "model.safetensors", {"format": "pt"})
    return tmp_path


def logits_of(model, tokens):
    cache = model.new_cache(len(tokens))
    positions = cache.slots[: len(tokens)]
    return model.head(model(positions.new_tensor(tokens), positions, cache, len(tokens))).float().cpu().numpy()


def assert_as_transformers(folder, question, count, device):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    messages, their_tokenizer = [{"role": "user", "content": question}], AutoTokenizer.from_pretrained(folder)
    inputs = their_tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    prompt = generate.read_tokenizer(folder).encode(generate.as_chat(folder, question), add_special_tokens=False).ids
    assert prompt == inputs["input_ids"][0].tolist()
    theirs = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    want = theirs.generate(inputs["input_ids"], max_new_tokens=count, do_sample=False)
    model, ends = llama.load_model(folder, device=device), generate.read_end_tokens(folder)
    answer = [token for token in want[0, len(prompt) :].tolist() if token not in ends]
    assert len(set(answer)) > 5 and list(generate.generate(model, prompt, count, ends)) == answer
    np.testing.assert_allclose(logits_of(model, want[0].tolist()), theirs(want).logits[0].detach(), rtol=0, atol=1e-3)


def test_greedy_tokens_are_those_of_transformers(folder, device):
    """The prompt takes two pieces, and the answer outgrows a window."""
    assert_as_transformers(folder, "Où est la gare? " * 17, 30, device)
    head = {"lm_head.weight": random_weights()["model.embed_tokens.weight"].flip(0)}
    shards = {"model-1.safetensors": random_weights(), "model-2.safetensors": head}
    for name, weights in shards.items():
        jt.serialization.save_safetensors(weights, folder / name, {"format": "pt"})
    (folder / "model.safetensors").unlink()
    places = {key: name for name, weights in shards.items() for key in weights}
    edit(folder / "model.safetensors.index.json", weight_map=places, metadata={})
    rope = {"rope_type": "default", "rope_theta": 90.0}
    edit(folder / "config.json", tie_word_embeddings=False, rope_theta=None, rope_parameters=rope)
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}!")
    assert_as_transformers(folder, "Hello", 20, device)


@pytest.mark.parametrize(
    "question",
    ["Why is the sky blue?", "What is 12 + 345?\n\n  Say it in 日本語 🙂", "Sum up: " + "I ran 10 km. " * 40],
)
def test_smollm2_gives_the_tokens_of_transformers(question, request, device):
    if not request.config.getoption("--full"):
        pytest.skip("downloads the model; pass --full")
    assert_as_transformers(generate.find_folder(generate.MODEL, generate.FILES), question, 64, device)


@pytest.mark.parametrize(("precision", "error"), [("bfloat16", 0.05), ("int8", 0.05), ("int4", 0.4)])
def test_smaller_precisions_stay_close(folder, precision, error, device):
    def size(model):
        return sum(each.nbytes for each in (*model.parameters(), *model.buffers()))

    exact, model = llama.load_model(folder), llama.load_model(folder, precision, device)
    assert exact.head.weight is exact.embedding.weight and size(model) <= size(exact) / 2
    want = logits_of(exact, PROMPT)
    assert 0 < np.linalg.norm(logits_of(model, PROMPT) - want) < error * np.linalg.norm(want)


def test_generation_stops_at_an_end_token_or_the_context(folder):
    edit(folder / "config.json", max_position_embeddings=len(PROMPT) + 8)
    model = llama.load_model(folder)
    tokens = list(generate.generate(model, PROMPT, 10**12))
    assert len(tokens) == 8 and list(generate.generate(model, PROMPT, 3)) == tokens[:3]
    edit(folder / "generation_config.json", eos_token_id=[END, tokens[4]])
    assert list(generate.generate(model, PROMPT, 8, generate.read_end_tokens(folder))) == tokens[:4]


def test_only_whole_characters_are_streamed(folder):
    tokenizer = generate.read_tokenizer(folder)
    tokens = tokenizer.encode("aé🙂<end>日").ids[:-1]
    assert list(filter(None, generate.stream_text(tokenizer, tokens, []))) == ["a", "é", "🙂"]


def test_sampling_keeps_to_the_likeliest():
    def shares(*settings):
        return np.bincount([generate.sampled(logits, *settings).item() for _ in range(400)], minlength=4) / 400

    jt.manual_seed(0)
    logits = jt.tensor(np.log([0.1, 0.4, 0.2, 0.3], dtype=np.float32))
    np.testing.assert_allclose(shares(1, 50, 1), [0.1, 0.4, 0.2, 0.3], atol=0.07)
    for settings in [(1, 2, 1), (1, 4, 0.6)]:
        np.testing.assert_allclose(shares(*settings), [0, 4 / 7, 0, 3 / 7], rtol=0.2)
    assert shares(1e-300, 4, 1).tolist() == [0, 1, 0, 0]


def test_the_command_prints_the_answer(folder, capsys):
    def answer(*options):
        run("generate", "Hi", "--model", folder, "--max-tokens=20", *options, example=generate)
        return capsys.readouterr()

    tokenizer = generate.read_tokenizer(folder)
    prompt = tokenizer.encode("system: Be brief<end>\nuser: Hi<end>\nassistant:").ids
    text = tokenizer.decode(list(generate.generate(llama.load_model(folder), prompt, 20, [END])))
    out, err = answer("--system=Be brief")
    assert out[:-1].rstrip("\ufffd") == text.rstrip("\ufffd") and "20 tokens" in err and "--max-tokens" in err
    samples = [answer("--raw", "--temperature=1", f"--seed={seed}").out for seed in (1, 1, 2)]
    assert samples[0] == samples[1] != samples[2]


def config(**changes):
    return lambda folder: edit(folder / "config.json", **changes)


def template(text):
    return lambda folder: edit(folder / "tokenizer_config.json", chat_template=text)


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-9])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "is not a folder"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "has no model.safetensors"),
        (cut("config.json"), "config.json is not JSON"),
        (cut("tokenizer.json"), "is not a tokenizer"),
        (cut("model.safetensors"), "model.safetensors"),
        (config(model_type="gpt2"), "model_type is 'gpt2'"),
        (config(rope_scaling={"rope_type": "llama3"}), "rope_type is 'llama3'"),
        (config(rope_scaling={"type": "linear"}), "rope_type is 'linear'"),
        (config(attention_bias=True), "attention_bias is True"),
        (config(hidden_size="64"), "hidden_size must be a positive int"),
        (config(num_key_value_heads=3), "must divide"),
        (config(intermediate_size=10**12), "gate_proj"),
        (config(num_hidden_layers=10**9), "model.layers.2"),
        (config(num_hidden_layers=1), "no place for 9"),
        (config(tie_word_embeddings=False), "lm_head"),
        (config(vocab_size=100), "the model has only 100"),
        (config(max_position_embeddings=20), "the prompt has 20 tokens"),
        (template(None), "--raw"),
        (template("{% if %}"), "chat template failed"),
        (template("{{ 1 + messages }}"), "chat template failed"),
        (template("{{ messages.__class__.__base__ }}"), "unsafe"),
        (["no"], "not that"),
        (["", "--raw"], "the prompt has 0 tokens"),
        (["caf\udce9"], "not valid Unicode"),
        (["--temperature=nan"], "--temperature"),
    ],
)
def test_mistakes_are_explained(folder, spoil, message, capsys):
    if callable(spoil):
        spoil(folder)
    with pytest.raises(SystemExit, match="2"):
        run("generate", *(["Hi"] if callable(spoil) else spoil), "--model", folder, example=generate)
    assert message in capsys.readouterr().err.partition("error:")[2]

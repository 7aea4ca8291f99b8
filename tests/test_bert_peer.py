"""The comparison's peer, on tiny random checkpoints. It needs the dependency group `bert`."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, SAMPLES

from scratchnet import Claim, Passage, load_dataset

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ice", "melts", "grows", "sheep", "graze"]
PAIRS = [("ice melts", "ice melts"), ("ice melts", "ice grows")] * 2


@pytest.fixture
def bert(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks/bert")
    names = ("peers", "pretrained", "task")
    return SimpleNamespace(**{name: importlib.import_module(name) for name in names})


def checkpoint(folder, kind="bert", dtype=torch.float32, positions=512):
    """Its tokenizer states no limit of length, like DeBERTa's."""
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    if "deberta" in kind:
        sizes |= {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(WORDS), num_hidden_layers=1, max_position_embeddings=positions, **sizes
    )
    model = transformers.AutoModel.from_config(config)
    for weight in model.parameters():  # a bias of zero could not show a decay
        torch.nn.init.uniform_(weight, 0.1, 0.2)
    model.to(dtype).save_pretrained(folder)
    vocabulary = {word: id for id, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)


def fine_tuned(bert, peer, folder, rate):
    """Each weight before and after two steps."""
    before = {name: w.detach().cpu().clone() for name, w in peer.model.named_parameters()}
    recipe = bert.task.Recipe(rate, 2)
    peer.fine_tune(PAIRS, np.array([0, 1, 0, 1]), np.ones(4), recipe, folder / "state.pt")
    return {name: (before[name], w.detach().cpu()) for name, w in peer.model.named_parameters()}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_checkpoint_in_half_precision_learns_in_float32(bert, tmp_path, dtype):
    peer = bert.pretrained.Pretrained(checkpoint(tmp_path, dtype=dtype), 2)
    weights = fine_tuned(bert, peer, tmp_path, 1e-5)
    assert {after.dtype for _, after in weights.values()} == {torch.float32}
    assert not torch.equal(*weights["bert.pooler.dense.weight"])
    assert np.isfinite(peer.logits(PAIRS)).all()


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # in transformers' DeBERTa
@pytest.mark.parametrize("kind", ["bert", "deberta", "deberta-v2", "mpnet", "roberta"])
def test_an_encoder_loads_as_for_a_gpu_and_reads_up_to_its_positions(
    bert, tmp_path, monkeypatch, kind
):
    monkeypatch.setattr(bert.pretrained, "HAS_GPU", True)
    monkeypatch.setattr(bert.pretrained, "_has_bfloat16", lambda: True)
    peer = bert.pretrained.Pretrained(checkpoint(tmp_path, kind, positions=40), 2)
    assert (peer.model.config._attn_implementation == "sdpa") == (kind in ("bert", "roberta"))
    assert not torch.equal(*list(fine_tuned(bert, peer, tmp_path, 1e-3).values())[-2])
    assert np.isfinite(peer.logits([*PAIRS, ("ice", "sheep " * 100)])).all()
    assert peer.inputs_cut == 1


@pytest.mark.parametrize(("capability", "expected"), [(7, False), (8, True)])  # a T4, an A100
def test_bfloat16_is_never_emulated(bert, monkeypatch, capability, expected):
    card = SimpleNamespace(major=capability)
    monkeypatch.setattr(bert.pretrained, "HAS_GPU", True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "_check_bf16_tensor_supported", lambda _: True)
    assert torch.cuda.is_bf16_supported()
    assert bert.pretrained._has_bfloat16() == expected


@pytest.mark.parametrize("kind", ["bert", "mpnet"])
def test_without_a_gradient_only_the_matrices_decay(bert, tmp_path, monkeypatch, kind):
    peer = bert.pretrained.Pretrained(checkpoint(tmp_path, kind), 2)
    loss = peer._loss
    monkeypatch.setattr(peer, "_loss", lambda *batch: 0 * loss(*batch))
    for name, (before, after) in fine_tuned(bert, peer, tmp_path, 0.1).items():
        assert torch.equal(before, after) == ("bias" in name or "LayerNorm" in name), name


def test_biases_follow_the_learning_rate_too(bert, tmp_path):
    peer = bert.pretrained.Pretrained(checkpoint(tmp_path), 2)
    weights = fine_tuned(bert, peer, tmp_path, 1e-6).values()
    assert 0 < max((after - before).abs().max() for before, after in weights) < 2e-6


@pytest.mark.parametrize(("system", "preset"), [("PairJudge", "reader"), ("SystemA", "default")])
def test_a_late_sentence_that_we_read_reaches_the_model(
    bert, tmp_path, monkeypatch, system, preset
):
    model = checkpoint(tmp_path)
    monkeypatch.setattr(bert.peers, "_CROSS_ENCODER", model)
    settings = bert.task.Settings("", model=model, preset=preset)
    task = bert.task.Task.of(settings, load_dataset(SAMPLES / "course"))
    peer, read = getattr(bert.peers, system)(task, 0), []
    peer.classifier.model.register_forward_pre_hook(
        lambda _, __, inputs: read.extend(inputs["input_ids"][0].tolist()), with_kwargs=True
    )
    passage = Passage("long", "Sheep graze. " * 400 + "Ice grows.")
    peer.predict([Claim("late", "Ice melts.", passages=(passage,))], evidence="given")
    assert len(read) > 128
    assert WORDS.index("grows") in read
    assert peer.classifier.inputs_cut == 0

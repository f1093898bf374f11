"""DINOv2 with made-up weights. benchmarks/dinov2.py holds the real ones against the reference."""

import hashlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy
from safetensors.numpy import save

from napari_plast import PlastError, fetch_dinov2
from napari_plast.features.dinov2.embedding import embed_field
from napari_plast.features.dinov2.transformer import Transformer


def make_weights(width, layers):
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 26, width),
    }
    parts = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14), "layernorm": (width,)}
    for layer in (f"encoder.layer.{number}" for number in range(layers)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            parts[f"{layer}.attention.{name}"] = (width, width)
        parts |= {f"{layer}.mlp.fc1": (32, width), f"{layer}.mlp.fc2": (width, 32)}
        parts |= {f"{layer}.norm{n}": (width,) for n in "12"}
        shapes |= {f"{layer}.layer_scale{n}.lambda1": (width,) for n in "12"}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    return {
        name: rng.normal(0, 1 if len(shape) == 1 else 0.1, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def read_plainly(weights, image, layers):
    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        return scipy.stats.zscore(x, axis=1) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    colours = np.array(
        [(image - m) / s for m, s in [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)]]
    )
    rows, columns = np.array(image.shape) // 14
    first, *grid = weights["embeddings.position_embeddings"][0]
    grid = np.reshape(grid, (5, 5, -1)).transpose(2, 0, 1)
    places = np.array(
        [cv2.resize(one, (columns, rows), interpolation=cv2.INTER_CUBIC) for one in grid]
    )
    kernel, bias = (
        weights[f"embeddings.patch_embeddings.projection.{n}"] for n in ("weight", "bias")
    )
    x = [weights["embeddings.cls_token"][0, 0] + first]
    for r, c in np.ndindex(rows, columns):
        patch = colours[:, 14 * r : 14 * r + 14, 14 * c : 14 * c + 14]
        x.append((kernel * patch).sum(axis=(1, 2, 3)) + bias + places[:, r, c])
    x = np.array(x)
    for at in (f"encoder.layer.{number}" for number in range(layers)):
        seen = norm(x, f"{at}.norm1")
        parts = (linear(seen, f"{at}.attention.attention.{n}") for n in ("query", "key", "value"))
        heads = zip(*(np.hsplit(part, 2) for part in parts), strict=True)
        joined = np.hstack([scipy.special.softmax(q @ k.T / 8, axis=1) @ v for q, k, v in heads])
        x = (
            x
            + linear(joined, f"{at}.attention.output.dense") * weights[f"{at}.layer_scale1.lambda1"]
        )
        hidden = linear(norm(x, f"{at}.norm2"), f"{at}.mlp.fc1")
        mixed = linear(hidden * scipy.special.ndtr(hidden), f"{at}.mlp.fc2")
        x = x + mixed * weights[f"{at}.layer_scale2.lambda1"]
    return norm(x, "layernorm")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A folder of made-up weights that pass the checksum, and the list of what was downloaded."""
    (file := tmp_path / "hub/model.safetensors").parent.mkdir()
    file.write_bytes(data := save(make_weights(384, 0)))
    asked = []
    monkeypatch.setattr(
        "napari_plast.features.dinov2.weights.SHA256", hashlib.sha256(data).hexdigest()
    )
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *what: asked.append(what) or file)
    return file.parent, asked


def test_the_transformer_equals_a_plain_one():
    weights, image = make_weights(128, 2), np.random.default_rng(0).random((28, 42), np.float32)
    found = Transformer(weights).read(image)
    np.testing.assert_allclose(found, read_plainly(weights, image, 2), atol=1e-3)


def test_a_field_is_described_where_it_is_bright_whatever_its_size_and_gain():
    class Network:
        def read(self, picture):
            seen.append(picture.shape)
            return np.r_[0, picture[::14, ::14].ravel()][:, None]

    seen, image = [], np.zeros((600, 2400), np.float32)
    assert embed_field(Network(), image) == []
    image[:, :400] = 1
    for gain in (1, 900):
        assert embed_field(Network(), 100 + gain * image)[0] == pytest.approx(1, abs=1e-3)
    assert seen == [(336, 448)] * 6


def test_it_is_fetched_only_on_request(rings, hub, plast, true_classes):
    run = "run", "manifest.csv", "project", "--features", "dinov2", "--workers", "1"
    assert "plast fetch-dinov2" in plast(*run, status=1).err
    assert hub[1] == []
    for _ in range(2):
        plast("fetch-dinov2")
    assert hub[1] == [("facebook/dinov2-small", "model.safetensors")]
    plast(*run)
    assert len(rings.profiles().filter(like="dinov2_embedding").columns) == 384
    assert "384 outputs of DINOv2-small" in rings.methods(analyses=["profiles"])
    rings.teaching.teach("examples.csv")
    assert list((cells := rings.teaching.cells())["class"]) == true_classes(cells)


def test_a_folder_must_hold_the_very_weights(hub, tmp_path):
    assert fetch_dinov2(hub[0]).read_bytes() == (hub[0] / "model.safetensors").read_bytes()
    assert hub[1] == []
    with pytest.raises(PlastError, match="There is no"):
        fetch_dinov2(tmp_path)
    Path(tmp_path, "model.safetensors").write_bytes(save(make_weights(64, 0)))
    with pytest.raises(PlastError, match="checksum differs"):
        fetch_dinov2(tmp_path)

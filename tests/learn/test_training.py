import numpy as np
import pytest
import torch

import needlesight as ns
from needlesight.core import model
from needlesight.learn.data import SimulatedBatches
from needlesight.learn.export import load
from needlesight.learn.losses import scrutiny_loss, survey_loss
from needlesight.learn.network import Network
from needlesight.planar.detector import SHIPPED_MODEL, Detector
from needlesight.sim.backgrounds import Backgrounds


@pytest.fixture(scope="module")
def batch():
    return next(iter(SimulatedBatches(Backgrounds(), (99,), 32)))


def loss(network, batch):
    lines, strips, maps = network(batch.images, batch.hints, torch.zeros_like(batch.ends))
    return survey_loss(maps, network.cells, *batch[2:]) + scrutiny_loss(lines, strips, *batch[2:])


def test_every_weight_gets_a_gradient(batch):
    torch.manual_seed(0)
    loss(network := Network(), batch).backward()
    assert [name for name, weight in network.named_parameters() if not weight.grad.abs().sum() > 0] == []


def test_the_shipped_model_matches_its_torch_network(batch):
    detector, network = Detector(), load(SHIPPED_MODEL).eval()
    for image in batch.images[batch.present > 0][:4]:
        with torch.no_grad():
            lines, strips, _ = network(image[None], torch.tensor(model.hints(False, None))[None], torch.zeros(1, 4))
        found = detector.look(image[0].numpy())
        assert found.lines == pytest.approx(lines[0].numpy(), abs=0.01)
        assert found.strips == pytest.approx(strips[0].numpy(), abs=0.05)
    assert b"site-packages" not in SHIPPED_MODEL.read_bytes()


def test_train_writes_a_model_that_locate_takes(command, tmp_path, still):
    out = tmp_path / "mine.onnx"
    assert command("train", "--out", out, "--minutes", 0.02).returncode == 0
    assert not torch.equal(load(out).scrutiny.head.weight, load(SHIPPED_MODEL).scrutiny.head.weight)
    assert np.allclose(ns.Locator(model=out).update(still[0]).tip, still[1].tip, atol=5)
    assert "exists" in command("train", "--out", out).stderr

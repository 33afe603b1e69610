import numpy as np
import pytest
import torch

import needlesight as ns
from needlesight.core import model
from needlesight.core.mapping import Mapping
from needlesight.learn import training
from needlesight.learn.backbone import Backbone
from needlesight.learn.checkpoint import History, read_history
from needlesight.learn.data import Batches, HardNegatives, TrainingData
from needlesight.learn.export import load
from needlesight.learn.losses import proposal_loss
from needlesight.learn.muon import Muon
from needlesight.learn.own_recipe import OwnRecipe
from needlesight.learn.recipe import Progress
from needlesight.learn.training import Budget, Run, train
from needlesight.planar.line_detector import LineDetector
from needlesight.planar.model_file import SHIPPED_MODEL, ModelFile
from needlesight.planar.preprocessing import NetworkInput
from needlesight.sim.backgrounds import Backgrounds

DATA = TrainingData(Backgrounds())
START = Progress(0, 0)
PRETRAINED = Backbone.load_pretrained


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(Backbone, "load_pretrained", lambda _: None)


@pytest.fixture(scope="module")
def batch():
    return next(iter(Batches(DATA, (99,), 16)))


class Small(OwnRecipe):
    batch_size = 8

    def save(self, path):
        """Tracing takes longer than these runs, and the command's tests cover it."""


def run(folder, steps, history=None, report=lambda *_: None, rate=1):
    """The trained recipe."""
    recipes = []

    def make_recipe():
        recipes.append(Small(None, rate))
        return recipes[0]

    files = Run(folder / "saved.npz", folder / "model.onnx", history or History(""), report)
    train(make_recipe, DATA, Budget(1, steps, processes=1), files)
    return recipes[0]


def test_every_weight_gets_a_gradient(batch):
    torch.manual_seed(0)
    recipe = OwnRecipe(None, 1)
    recipe(batch, START).backward()
    learnt = [(name, weight) for name, weight in recipe.named_parameters() if ".to4." not in name]
    assert [name for name, weight in learnt if not weight.grad.abs().sum() > 0] == []


def test_brief_training_lowers_the_error_on_other_frames(batch, tmp_path):
    """The first stage's, since the second has errors to count only once a line is on the needle."""

    def error(network):
        outputs = network(batch.images, batch.references, batch.hints, torch.zeros_like(batch.ends))
        return proposal_loss(outputs.maps, network.cells, batch).item()

    torch.manual_seed(0)
    before = error(OwnRecipe(None, 1).network)
    after = error(run(tmp_path, 45, rate=2).network)
    assert after < 0.9 * before


def test_a_seed_gives_the_same_weights(tmp_path):
    first, second = (run(tmp_path, 2).state_dict() for _ in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_a_killed_run_goes_on_with_its_weights_and_its_optimisers(tmp_path, monkeypatch):
    def kill(history, _):
        if history.steps == 3:
            raise MemoryError

    monkeypatch.setattr(training, "CHECKPOINT_EVERY_S", 0)
    with pytest.raises(MemoryError):
        run(tmp_path, 4, report=kill)
    killed, told = dict(np.load(tmp_path / "saved.npz")), []
    run(
        tmp_path,
        4,
        read_history(tmp_path / "saved.npz"),
        lambda history, _: told.append(history.steps),
    )
    ended, name = (
        np.load(tmp_path / "saved.npz"),
        "weight/network.proposal.down32.0.1.num_batches_tracked",
    )
    assert told == [4] and (killed[name], ended[name], ended["1/0/step"]) == (3, 4, 4)


def test_the_shipped_model_matches_its_torch_network(batch):
    detector, network = LineDetector(ModelFile()), load(SHIPPED_MODEL).eval()
    hints = torch.tensor(model.hints(False, None, True))[None]
    for image in batch.images[batch.present > 0][:4]:
        with torch.no_grad():
            outputs = network(image[None], image[None] // 2, hints, torch.zeros(1, 4))
        found = detector.candidates(
            NetworkInput(image[0].numpy(), Mapping(), reference=image[0].numpy() // 2), None
        )
        assert found.lines == pytest.approx(outputs.lines[0].numpy(), abs=0.01)
        assert found.strips == pytest.approx(outputs.strips[0].numpy(), abs=0.05)
    assert b"site-packages" not in SHIPPED_MODEL.read_bytes()


def test_the_stored_refiner_gives_the_whole_networks_strip(batch):
    file = ModelFile()
    upwards = np.array([128, 128, 0, -1], np.float32)  # as no needle is, so the strips differ
    for image in batch.images[batch.present > 0][:2, 0].numpy():
        frame = {
            "image": image,
            "reference": image[None] // 2,
            "hints": model.hints(False, None, True),
        }
        lines, strips, context = file.network.run(
            ["lines", "strips", "context"], **frame, known=upwards
        )
        assert np.abs(strips[0] - strips[1]).max() > 1
        for line, strip in zip(lines, strips, strict=True):
            (alone,) = file.refiner.run(["strips"], **frame, context=context, lines=line[None])
            assert alone[0] == pytest.approx(strip, abs=0.01)


@pytest.mark.parametrize("start", [None, SHIPPED_MODEL])
def test_a_saved_model_has_the_new_weights_in_both_its_graphs(start, batch, tmp_path):
    recipe = OwnRecipe(start, 1)
    recipe.network.refiner.head.bias.data += 1
    recipe.save(tmp_path / "new.onnx")
    image, hints = batch.images[0], model.hints(False, None, False)
    with torch.no_grad():
        network = recipe.network.eval()
        meant = network(image[None], image[None], torch.tensor(hints)[None], torch.zeros(1, 4))
    file = ModelFile(tmp_path / "new.onnx")
    frame = {"image": image[0].numpy(), "reference": image.numpy(), "hints": hints}
    lines, strips, context = file.network.run(
        ["lines", "strips", "context"], **frame, known=np.zeros(4, np.float32)
    )
    (alone,) = file.refiner.run(["strips"], **frame, context=context, lines=lines[:1])
    assert strips[0] == pytest.approx(meant.strips[0, 0].numpy(), abs=0.05)
    assert alone[0] == pytest.approx(strips[0], abs=0.01)


def test_the_shipped_models_frozen_layers_are_the_published_ones():
    try:
        PRETRAINED(published := Backbone())
    except ns.InputError:
        pytest.skip("the pretrained network cannot be downloaded here")
    shipped = load(SHIPPED_MODEL).proposal.backbone
    assert all(
        map(torch.allclose, shipped.to4.parameters(), published.to4.parameters(), strict=True)
    )


def test_muon_steps_as_pytorchs_own_does():
    torch.manual_seed(0)
    ours, theirs = torch.zeros(8, 4, 3, 3), torch.zeros(8, 36)
    optimizers = (
        Muon([{"params": [ours], "lr": 0.1, "weight_decay": 0.1}]),
        torch.optim.Muon([theirs], 0.1, 0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        theirs.grad = torch.randn(8, 36)
        ours.grad = theirs.grad.view_as(ours).clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * theirs.norm()


def test_backgrounds_that_look_like_needles_come_round_more_often():
    hard = HardNegatives(102)
    hard.update(torch.tensor([*range(102), -1]), torch.tensor([-5.0] * 85 + [3] * 17 + [99]))
    data = TrainingData(Backgrounds([[np.full((40, 40), 60, np.uint8)] * 102]))
    shown = next(iter(Batches(data, (0,), 200, hard))).backgrounds
    recorded = shown[shown >= 0]
    assert len(recorded) > 20 and (recorded >= 85).float().mean() > 0.4

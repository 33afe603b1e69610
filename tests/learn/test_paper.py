import itertools

import onnxruntime
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

import needlesight as ns
from needlesight.learn.data import Batches, TrainingData
from needlesight.learn.layers import convolution
from needlesight.learn.paper_network import PaperNetwork, discriminator
from needlesight.learn.paper_recipe import PaperRecipe, PaperSettings, shaft_loss, targets
from needlesight.learn.recipe import Progress
from needlesight.planar.paper_detector import decode_maps
from needlesight.sim.backgrounds import Backgrounds

PLACE = st.floats(15, 240)


@pytest.fixture(scope="module")
def batch():
    return next(iter(Batches(TrainingData(Backgrounds(), "pairs"), (3,), 4)))


def test_the_sizes_are_the_published_ones():
    assert sum(weight.numel() for weight in PaperNetwork().parameters()) == pytest.approx(
        157_000, rel=0.02
    )
    assert discriminator(2)(torch.zeros(1, 3, 256, 256)).shape == (1, 1, 32, 32)
    assert [layer.out_channels for layer in discriminator(32)[::2]] == [32, 64, 128, 256, 512, 1]


def test_presence_joins_in_the_eleventh_of_thirty_epochs():
    recipe = PaperRecipe(PaperSettings(discriminator_width=1), 4, 1)
    steps = (recipe.phase_at(Progress(step, 0)) for step in range(recipe.total_steps(4)))
    phases = [phase for phase, _ in itertools.groupby(steps)]
    assert phases == ["discriminator", "maps"] * 10 + ["discriminator", "maps", "presence"] * 20


@pytest.mark.parametrize("separate", [False, True])
def test_each_phase_changes_its_own_part_alone(batch, separate):
    torch.manual_seed(0)
    recipe = PaperRecipe(PaperSettings(separate=separate, discriminator_width=1), 2, 1)
    recipe.make_optimizers()
    presence = {"presence", "own_encoder"} if separate else {"presence"}
    for step, parts in ((40, {"discriminator"}), (42, {"unets"}), (44, presence)):
        before = {name: weight.clone() for name, weight in recipe.named_parameters()}
        for n in range(2):
            progress = Progress(step + n, 0)
            recipe(batch, progress).backward()
            recipe.update(progress)
        changed = [
            name
            for name, weight in recipe.named_parameters()
            if not torch.equal(weight, before[name])
        ]
        assert {name.removeprefix("network.").split(".")[0] for name in changed} == parts


def test_the_thin_layers_train_as_plain_batch_norm_would():
    torch.manual_seed(0)
    ours = PaperNetwork().unets[0].encoder.levels[0].to(memory_format=torch.channels_last)
    plain = torch.nn.Sequential(convolution(1, 4), convolution(4, 4))
    plain.load_state_dict(ours.state_dict())
    images = torch.rand(2, 1, 16, 16)
    for level in (ours, plain):
        level(images).square().mean().backward()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    for weight, expected in zip(ours.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(weight.grad, expected.grad)


def test_a_higher_rate_leaves_presence_at_the_published_one():
    recipe = PaperRecipe(PaperSettings(discriminator_width=1), 1, 10)
    rates = [optimizer.defaults["lr"] for optimizer in recipe.make_optimizers()]
    assert rates == pytest.approx([1e-3, 2e-3, 5e-4])


def test_shaft_and_background_weigh_the_same():
    truth = targets(torch.tensor([[200.0, 90, 0, 10]]), torch.ones(1))[:, 0]
    all_shaft, no_shaft = (
        shaft_loss(torch.full_like(truth, odds), truth).item() for odds in (9, -9)
    )
    assert all_shaft == pytest.approx(no_shaft, rel=0.01)


@given(PLACE, PLACE, PLACE, PLACE)
def test_decoding_recovers_the_needle_of_its_targets(x, y, tail_x, tail_y):
    truth = complex(x - tail_x, y - tail_y)
    assume(abs(truth) > 60)
    shaft_map, tip_map = targets(torch.tensor([[x, y, tail_x, tail_y]]), torch.ones(1))[0].numpy()
    shaft_map[:4] = 1  # fascia, clear of the needle
    found = decode_maps(shaft_map, tip_map, presence_log_odds=0.0)
    assert found.needle.tip == pytest.approx((x, y), abs=0.4)
    assert found.probability == pytest.approx(ns.TrackerSettings().still_probability)
    assert complex(*found.needle.direction) == pytest.approx(truth / abs(truth), abs=0.02)


def test_the_export_matches_and_without_steering_reads_the_normal_frame(batch, pair, tmp_path):
    recipe = PaperRecipe(PaperSettings(steering=False, discriminator_width=1), 1, 1).eval()
    path = tmp_path / "paper.onnx"
    recipe.save(path)
    exported = onnxruntime.InferenceSession(path).run(None, {"image": batch.images[:1].numpy()})
    for theirs, ours in zip(exported, recipe.network(batch.images[:1]), strict=True):
        assert theirs == pytest.approx(ours.detach().numpy(), abs=1e-4)
    frame = pair[0]
    alone, in_pair = (
        ns.Locator(model=path, probe="top").update(each) for each in (frame.pixels, frame)
    )
    assert (
        alone.probability
        == in_pair.probability
        != ns.Locator(model=path).update(frame.steered).probability
    )

import errno
import re
from pathlib import Path

import pytest
import torch
from torch.nn.functional import cross_entropy

from gsp.datasets import csbm, split
from gsp.torch import PGNN, fit
from gsp.torch.storage import read_archive

DATA = csbm(0.6, n_nodes=60, n_features=40, degree=4)
SPLIT = split(DATA, "random", train=0.3, validation=0.3)


def run(checkpoint, hook=None):
    torch.manual_seed(0)
    model = PGNN(40, 8, 2, p=1.5, mu=0.5, steps=1)
    if hook:
        model.register_forward_hook(hook)
    history = fit(model, DATA, SPLIT, epochs=2, checkpoint=checkpoint).history
    return history, [weight.tolist() for weight in model.parameters()]


def zeroed(intact):
    return [
        intact[:at] + bytes(256) + intact[at + 256 :] for at in range(0, len(intact) - 256, 199)
    ]


def flipped(intact):
    places = range(0, len(intact), 101)
    return [intact[:at] + bytes([intact[at] ^ 16]) + intact[at + 1 :] for at in places]


def truncated(intact):
    return [intact[:size] for size in range(0, len(intact), 499)]


@pytest.mark.slow
@pytest.mark.parametrize("damage", [zeroed, flipped, truncated])
def test_a_damaged_checkpoint_is_refused_by_name_and_left_alone(damage, tmp_path):
    file = tmp_path / "run.pt"
    expected, copies = run(file), damage(file.read_bytes())
    stored, messages = torch.load(file), []
    for copy in copies:
        file.write_bytes(copy)
        try:
            assert run(file) == expected  # only padding was hit
            torch.testing.assert_close(
                read_archive(file)["optimizer"]["state"], stored["optimizer"]["state"]
            )
        except ValueError as error:
            messages.append(str(error))
        assert file.read_bytes() == copy
    assert len(messages) > len(copies) / 2
    assert all(message.startswith(f"{file} is damaged") for message in messages)


@pytest.mark.parametrize(
    ("mu", "options", "cause"),
    [(0.5, {"lr": 0.1}, "its lr was 0.01"), (2, {}, "its mu was 0.5")],
)
def test_the_checkpoint_of_another_run_is_refused_with_the_difference(mu, options, cause, tmp_path):
    run(file := tmp_path / "run.pt")
    with pytest.raises(ValueError, match=cause):
        fit(
            PGNN(40, 8, 2, p=1.5, mu=mu, steps=1), DATA, SPLIT, epochs=2, checkpoint=file, **options
        )


def test_a_file_of_torchs_that_is_no_checkpoint_is_refused(tmp_path):
    torch.save({"format": 1}, tmp_path / "run.pt")
    with pytest.raises(ValueError, match="not a checkpoint"):
        run(tmp_path / "run.pt")


def test_a_checkpoint_that_was_saved_without_sums_resumes(tmp_path):
    torch.serialization.set_crc32_options(False)
    try:
        expected = run(tmp_path / "run.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert run(tmp_path / "run.pt") == expected


def test_a_failed_write_names_the_file_and_keeps_the_last_epoch(tmp_path, monkeypatch):
    def write_once(path, contents):
        if file.exists():
            real(path, contents[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, contents)

    file, real = tmp_path / "run.pt", Path.write_bytes
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_once)
        with pytest.raises(OSError, match=f"{re.escape(str(file))}: No space left"):
            run(file)
    assert list(tmp_path.iterdir()) == [file]
    assert run(file) == run(None)


def test_a_path_that_cannot_be_written_is_refused_before_training(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(OSError, match=r"Cannot write .*run\.pt"):
        run(tmp_path / "notes" / "run.pt", lambda *_: pytest.fail("Training began."))


def smoothed_from_outside(amount):
    return lambda outputs, labels: cross_entropy(outputs, labels, label_smoothing=amount)


def smoothed_by_default(amount):
    return lambda outputs, labels, a=amount: cross_entropy(outputs, labels, label_smoothing=a)


def smoothed_in_code(amount):
    return {
        0.1: lambda outputs, labels: cross_entropy(outputs, labels, label_smoothing=0.1),
        0.5: lambda outputs, labels: cross_entropy(outputs, labels, label_smoothing=0.5),
    }[amount]


def smoothed_module(amount):
    return torch.nn.CrossEntropyLoss(label_smoothing=amount)


@pytest.mark.parametrize(
    "smoothed", [smoothed_from_outside, smoothed_by_default, smoothed_in_code, smoothed_module]
)
def test_a_loss_with_another_constant_is_another_run(smoothed, tmp_path):
    def history(amount):
        model = PGNN(40, 8, 2, p=1.5, mu=0.5, steps=1)
        options = {"loss": smoothed(amount), "checkpoint": tmp_path / "run.pt"}
        return fit(model, DATA, SPLIT, epochs=1, **options).history

    assert history(0.1) == history(0.1)
    with pytest.raises(ValueError, match="constants"):
        history(0.5)

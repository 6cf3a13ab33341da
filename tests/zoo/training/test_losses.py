import math

import pytest
import torch
from coral_pytorch.dataset import corn_label_from_logits
from coral_pytorch.losses import corn_loss

from fruitzoo.training import Corn, CrossEntropy

LOGITS = 3 * torch.randn(64, 4, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("stages", [[0, 1, 2, 3, 4], [0, 1], [0, 3]])
def test_corn_equals_coral_pytorch_also_for_a_fruit_that_lacks_stages(stages):
    ranks = torch.tensor(stages).repeat(64)[:64]
    torch.testing.assert_close(Corn()(LOGITS, ranks), corn_loss(LOGITS, ranks, 5))


def test_corn_equals_a_value_worked_by_hand():
    f = torch.tensor([[0.2, 0.9], [0.6, 0.3]])
    # Rank 0 trains output 0 alone, and rank 1 both: three terms.
    assert Corn()(f.logit(), torch.tensor([0, 1])).item() == pytest.approx(-math.log(0.8 * 0.6 * 0.7) / 3)
    torch.testing.assert_close(Corn().probabilities(f.logit())[1], torch.tensor([0.4, 0.42, 0.18]))


def test_corns_probabilities_give_its_rank_rule():
    beyond = 1 - Corn().probabilities(LOGITS).cumsum(1)[:, :-1]
    assert ((beyond > 0.5).sum(1) == corn_label_from_logits(LOGITS)).all()


@pytest.mark.parametrize("rank", [-1, 5])
def test_corn_refuses_a_rank_out_of_range(rank):
    with pytest.raises(ValueError, match="ranks from 0 to 4"):
        Corn()(LOGITS[:1], torch.tensor([rank]))


def test_corn_does_not_run_in_half_precision():
    ranks = torch.arange(64) % 5
    with torch.autocast("cpu", torch.bfloat16):
        loss = Corn()(LOGITS.bfloat16(), ranks)
    torch.testing.assert_close(loss, Corn()(LOGITS.bfloat16().float(), ranks))


def test_an_overripe_fruit_stays_ripe_on_a_scale_that_ends_there():
    overripe = torch.tensor([[4.0, 6.0, 9.0, -4.0]])  # renormalising would make it unripe
    assert Corn().probabilities(overripe, torch.tensor([True, True, True, False, False])).argmax() == 2


@pytest.mark.parametrize("loss", [Corn(), CrossEntropy()])
@pytest.mark.parametrize("present", [[1, 1, 1, 1, 1], [1, 1, 1, 0, 0], [0, 1, 0, 1, 0], [0, 0, 0, 1, 1]])
def test_probabilities_sum_to_one_over_the_stages_present(loss, present):
    present = torch.tensor(present).bool()
    probabilities = loss.probabilities(torch.cat([LOGITS, LOGITS], 1)[:, : loss.width(5)], present)
    assert (probabilities >= 0).all()
    assert (probabilities[:, ~present] == 0).all()
    torch.testing.assert_close(probabilities.sum(1), torch.ones(64))


@pytest.mark.parametrize("loss", [Corn(), CrossEntropy()])
def test_logits_inverts_probabilities(loss):
    torch.testing.assert_close(loss.probabilities(loss.logits(LOGITS)), LOGITS.softmax(1))

from copy import deepcopy

import higher
import pytest
import torch
from examples.own_backbone import SoftLabels

import small
from fruitzoo import FruitzooError
from fruitzoo.models import BACKBONES, Timm
from fruitzoo.training import ClosedForm, Corn, CrossEntropy, FirstOrder, HeadOnly, SecondOrder
from small import assert_matches_finite_differences, meta_gradient, network_of


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.usefixtures("tiny_siglip")
def test_the_meta_gradient_matches_finite_differences_on_every_backbone(backbone, vlms):
    torch.manual_seed(0)
    assert_matches_finite_differences(
        SecondOrder(0.01, 2), network_of(BACKBONES[backbone](**small.settings(backbone, vlms))), backbone in vlms
    )


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "mobilenetv3_small_050"])
def test_and_through_all_weights_attention_included(name):
    torch.manual_seed(0)
    assert_matches_finite_differences(SecondOrder(0.01), network_of(Timm(name, "all", 32, "random")))


@pytest.mark.parametrize("step", [HeadOnly(0.1, 3), ClosedForm()])
@pytest.mark.parametrize("loss", [Corn(), CrossEntropy()])
def test_and_for_the_other_exact_steps(step, loss):
    network = network_of(small.tiny(), loss)
    network.head.requires_grad_(step.uses_head)
    assert_matches_finite_differences(step, network)


@pytest.mark.parametrize("step", [SecondOrder(0.1, 3), FirstOrder(0.1, 3)])
def test_the_meta_gradient_equals_highers(step):
    network = network_of(small.tiny())
    task, learner = small.task(network), network.learner()
    optimizer = torch.optim.SGD(learner.parameters(), step.lr)
    with higher.innerloop_ctx(learner, optimizer, copy_initial_weights=False) as (fast, inner):
        for _ in range(step.steps):
            detach = None if step.second_order else lambda gradients: [g.detach() for g in gradients]
            inner.step(network.loss(fast(task.support), task.support_ranks), grad_callback=detach)
        expected = torch.autograd.grad(network.loss(fast(task.query), task.support_ranks), list(learner.parameters()))
    torch.testing.assert_close(meta_gradient(step, network, task), expected)


def test_gradient_checkpointing_is_refused():
    network = network_of(small.tiny())
    network.encoder.trained[1].set_grad_checkpointing()
    with pytest.raises(FruitzooError, match="checkpointing"):
        SecondOrder()(network, small.task(network))


@pytest.mark.parametrize("step", [SecondOrder(), FirstOrder(), HeadOnly(), ClosedForm()])
def test_in_training_a_query_does_not_depend_on_its_batch_and_the_base_is_unchanged(step):
    network = network_of(small.tiny(), stages=5).train()
    task, before = small.task(network, ranks=(0, 0, 2, 2, 3, 3), stages=5), deepcopy(network.state_dict())
    together, alone = step(network, task), step(network, task._replace(query=task.query[:1]))
    torch.testing.assert_close(alone, together[:1])
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert network.loss(together, task.support_ranks).isfinite()


def test_the_closed_form_step_refuses_a_loss_that_it_cannot_feed():
    with pytest.raises(FruitzooError, match="SoftLabels has none"):
        small.tiny(loss=SoftLabels(), inner_step=ClosedForm())

import pytest

import small
from fruitzoo.training import make_grader
from fruitzoo_export.onnx import to_onnx


@pytest.fixture(scope="session")
def small_cnn(drawn):
    """A small ResNet of drawn plums and pears, in ONNX."""
    module, data = small.tiny("neck"), small.data(drawn)
    small.trainer().fit(module, data)
    return to_onnx(make_grader(module, data, "cnn"))

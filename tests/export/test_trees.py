import numpy as np
import onnx
import onnxruntime
import pytest

from fruitzoo.boosting.classifiers import Model, make_classifier
from fruitzoo.boosting.selection import sharpened
from fruitzoo_export.trees import to_graph


def thresholds(graph):
    (node,) = (node for node in graph.graph.node if node.op_type.startswith("TreeEnsemble"))
    fields = {field.name: onnx.helper.get_attribute_value(field) for field in node.attribute}
    splits = zip(fields["nodes_featureids"], fields["nodes_values"], fields["nodes_modes"], strict=True)
    return [(feature, value) for feature, value, mode in splits if mode != b"LEAF"]


@pytest.mark.parametrize("name", ["gradient_boosting", "xgboost", "ordinal"])
@pytest.mark.parametrize("cuts", [[1.2], [0.3, 1.5]])
def test_probabilities_agree_at_and_beside_the_thresholds_on_imbalanced_data(name, cuts):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(200, 3)) * [1, 0.01, 90] + [0, 0, 450]).astype(np.float32)
    ranks = np.digitize(rows[:, 0] + rng.normal(0, 0.5, 200), cuts)
    model = Model(
        make_classifier(name, {} if name == "ordinal" else {"n_estimators": 8}, 0), rows, ranks, True, len(cuts) + 1
    )
    graph = to_graph({"grade": (model, 0.7)}, 3)
    onnx.checker.check_model(graph)

    tried = [rows]
    for feature, value in [] if name == "ordinal" else thresholds(graph):
        at = np.float32((value - model.offset[feature]) / model.factor[feature])
        near = rows[:5].copy()
        near[:, feature] = at + np.arange(-2, 3) * np.spacing(at)
        tried.append(near)
    tried = np.concatenate(tried)
    (answer,) = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"features": tried})
    np.testing.assert_allclose(answer, sharpened(model.probabilities(tried), 0.7), atol=1e-4)

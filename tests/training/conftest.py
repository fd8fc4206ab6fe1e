import pytest

from tests.onnx.importer.graphs import write
from tests.training.models import CLASSIFIER, WEIGHTS


@pytest.fixture
def classifier(tmp_path):
    return write(tmp_path, CLASSIFIER, weights=WEIGHTS)

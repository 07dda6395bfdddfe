import numpy as np

from gpt2lib.config import Config
from gpt2lib.gpt2 import parameter_shapes, total_size
from gpt2lib.modelfile import load_weights, save_model


def test_a_saved_model_comes_back_as_named_tensors(tmp_path):
    config = Config(P=5, V=7, L=2, NH=3, C=6, Vp=8)
    shapes = parameter_shapes(config)
    flat = np.arange(total_size(shapes), dtype=np.float32)
    save_model(tmp_path / "model.bin", config, flat)
    loaded, params = load_weights(tmp_path / "model.bin")
    assert loaded == config
    assert {name: tensor.shape for name, tensor in params.items()} == shapes
    np.testing.assert_array_equal(np.concatenate([t.ravel() for t in params.values()]), flat)

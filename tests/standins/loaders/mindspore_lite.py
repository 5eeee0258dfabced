"""A stand-in for MindSpore Lite's Python package, with the arguments of 2.0 and 2.7."""

import os


class _Runs:
    def predict(self, inputs, outputs=None):
        if not inputs:
            raise RuntimeError("predict failed!")
        return inputs


def _build(model_path):
    if not os.path.exists(model_path):
        raise RuntimeError("build_from_file failed, model_path does not exist!")


class Model(_Runs):
    def build_from_file(self, model_path, model_type, context=None, config_path=""):
        _build(model_path)


class ModelParallelRunner(_Runs):
    def build_from_file(self, model_path, context=None):
        _build(model_path)

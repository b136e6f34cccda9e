"""A recipe's network as a Keras model."""

from functools import partial
from importlib import import_module

import keras

from cxrflow.recipes.schema import Recipe
from cxrflow.training.networks import design_of, pretrained_weights


def build_features(recipe: Recipe) -> keras.Model:
    design = design_of(recipe)
    build = partial(import_module(f"{__package__}.{design.module}").build, **design.options)
    if not (weights := pretrained_weights(recipe)):
        return build(recipe.preprocess.size)
    model = build(recipe.preprocess.size, weights)
    model.trainable = False  # Batch normalisation keeps its statistics too.
    kernels = [weight for weight in model.weights if weight.name.endswith("kernel")]
    for kernel in kernels[::-1][: recipe.network.tune]:
        kernel.trainable = True
    return model


def build_classifier(recipe: Recipe) -> keras.Model:
    """Pixels to logits: one for two exclusive classes, otherwise one for each class."""
    features = build_features(recipe)
    outputs = 1 if len(recipe.classes) == 2 and not recipe.multi_label else len(recipe.classes)
    logits = keras.layers.Dense(outputs, dtype="float32", name="logits")(features.output)
    return keras.Model(features.input, logits, name=features.name)

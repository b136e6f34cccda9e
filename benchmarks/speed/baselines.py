"""What a competent user would write with Keras, Pillow and FastAPI. The weights do not affect their speed.

python -m benchmarks.speed.baselines serve PORT | predict NETWORK FOLDER | rise NETWORK FILE | train FOLDER
"""

import io
import sys
import time

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from cxrflow.recipes.loading import load_recipe
from cxrflow.training.networks.building import build_classifier

SIZE = 224


def model_of(network: str) -> keras.Model:
    return build_classifier(load_recipe("covid-cnn9", changes=[f"network.name={network}"]))


def pixels_of(data: bytes) -> np.ndarray:
    if data[128:132] == b"DICM":
        import pydicom
        from pydicom.pixels import apply_voi_lut

        dataset = pydicom.dcmread(io.BytesIO(data))
        values = apply_voi_lut(dataset.pixel_array, dataset).astype(np.float32)
        image = Image.fromarray(((values - values.min()) * (255 / np.ptp(values))).astype(np.uint8))
    else:
        image = Image.open(io.BytesIO(data)).convert("L")
    return np.asarray(image.resize((SIZE, SIZE)), np.float32)[None, ..., None]


def serve(port: str) -> None:
    import uvicorn
    from fastapi import FastAPI, Request
    from fastapi.concurrency import run_in_threadpool

    ways = {}
    for network in "cnn9", "densenet121":
        model = model_of(network)
        signature = [tf.TensorSpec((1, SIZE, SIZE, 1))]
        ways[network, "predict"] = lambda x, model=model: model.predict(x, verbose=0)
        ways[network, "function"] = tf.function(lambda x, model=model: model(x, training=False), signature)
    for way in ways.values():
        way(np.zeros((1, SIZE, SIZE, 1), np.float32))
    app = FastAPI()

    @app.post("/{network}/{way}")
    async def answer(network: str, way: str, request: Request) -> dict[str, float]:
        data = await request.body()
        return {"logit": await run_in_threadpool(lambda: float(ways[network, way](pixels_of(data))[0, 0]))}

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


def _dataset(folder: str, **options: object) -> tf.data.Dataset:
    return keras.utils.image_dataset_from_directory(folder, color_mode="grayscale", image_size=(SIZE, SIZE), **options)


def predict(network: str, folder: str) -> None:
    print(len(model_of(network).predict(_dataset(folder, labels=None, shuffle=False), verbose=0)))


def rise(network: str, file: str) -> None:
    import cv2

    with open(file, "rb") as stream:  # noqa: PTH123
        model, image = model_of(network), pixels_of(stream.read())
    random, cell = np.random.default_rng(0), SIZE // 8
    masks = np.empty((1000, SIZE, SIZE), np.float32)
    for mask in masks:
        top, left = random.integers(cell, size=2)
        grid = (random.random((9, 9)) < 0.5).astype(np.float32)
        mask[:] = cv2.resize(grid, (9 * cell,) * 2)[top : top + SIZE, left : left + SIZE]
    scores = model.predict(image * masks[..., None], verbose=0)[:, 0]
    print(np.tensordot(scores, masks, 1).argmax())


def train(folder: str) -> None:
    """Prints the seconds of each epoch after the first."""
    augment = keras.Sequential([keras.layers.RandomFlip("horizontal"), keras.layers.RandomZoom(0.2)])
    learn, check = (_dataset(f"{folder}/{split}", label_mode="binary") for split in ("train", "validation"))
    learn = learn.map(lambda x, y: (augment(x, training=True), y), tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    model = model_of("cnn9")
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True), metrics=["accuracy"])
    ends = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.monotonic()))
    model.fit(learn, validation_data=check, epochs=3, verbose=0, callbacks=[clock])
    print(*np.diff(ends))


if __name__ == "__main__":
    {"serve": serve, "predict": predict, "rise": rise, "train": train}[sys.argv[1]](*sys.argv[2:])

"""The endpoint's OpenAPI description."""

from itertools import groupby
from typing import Any

from cxrflow import __version__
from cxrflow.imaging.radiograph import MAX_BYTES, MAX_PIXELS
from cxrflow.serving.capacity import MAX_BATCH
from cxrflow.serving.refusals import STATUS

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_FILE: Schema = {"type": "string", "format": "binary"}
_BY_NAME: Schema = {"type": "object", "additionalProperties": {"type": "number", "minimum": 0}}
_IDENTITY = {"name": _TEXT, "version": {"type": "integer"}, "gate": {"enum": ["passed", "failed"]}}


def _record(fields: dict[str, Schema], optional: tuple[str, ...] = ()) -> Schema:
    required = [name for name in fields if name not in optional]
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


_ANSWER = {
    "id": {**_TEXT, "description": "Under which the answer is recorded. `/feedback` takes it."},
    "label": {**_TEXT, "description": "The class. A multi-label model gives `labels` in its place."},
    "labels": {"type": "array", "items": _TEXT},
    "probabilities": _BY_NAME,
    "thresholds": {**_BY_NAME, "description": "What the decision follows. A class at 1 is never called."},
    "uncertain": _FLAG,
    "uncertain_labels": {
        "type": "array",
        "items": _TEXT,
        "description": "Of a multi-label model: the findings in doubt.",
    },
    "model": _record(_IDENTITY),
}
_BY_KIND = ("label", "labels", "uncertain_labels")
_PICTURE = {**_TEXT, "description": "A PNG, as a data URL."}
_SCHEMAS = {
    "Answer": _record(_ANSWER, _BY_KIND),
    "Explanation": _record({**_ANSWER, "explains": _TEXT, "image": _PICTURE, "overlay": _PICTURE}, _BY_KIND),
    "Label": {
        "oneOf": [
            _record({"id": _TEXT, "label": _TEXT}),
            _record({"id": _TEXT, "labels": {"type": "array", "items": _TEXT}}),
        ]
    },
    "Error": _record({"error": _record({"code": {"enum": list(STATUS)}, "message": _TEXT})}),
    "Model": _record(
        {
            **_IDENTITY,
            "about": {**_TEXT, "description": "What the model is, and what it cannot tell apart."},
            "gate_reason": _TEXT,
            "follows": _TEXT,
            "classes": {"type": "array", "items": _TEXT},
            "multi_label": _FLAG,
            "thresholds": _BY_NAME,
            "precision": {"enum": ["float32", "bfloat16", "int8"]},
            "tolerance": {"type": "number"},
            "drift": _BY_NAME,
            "refused": {
                "description": "Why the champion is not the version that is served.",
                "oneOf": [
                    {"type": "null"},
                    _record({"version": {"type": "integer"}, "reason": _TEXT, "message": _TEXT}),
                ],
            },
            "registry_reachable": _FLAG,
            "shadow": {
                "description": "The challenger that scores too.",
                "oneOf": [{"type": "null"}, _record(_IDENTITY)],
            },
        }
    ),
}


_REPEATS = "Of the answer that this file has had already. It is then not recorded a second time."
_EXAMPLES = {
    "malformed": "the image is damaged: image file is truncated",
    "unauthorized": "the API key is wrong: it is not one of this endpoint's",
    "not_found": "no answer of this endpoint has that id: send the `id` as it was given",
    "too_large": f"the request is over the limit of {MAX_BYTES // 2**20} MiB",
    "not_an_image": "the file is not DICOM, or in a picture format that is known",
    "not_a_chest_xray": "its DICOM tags say that it is not a frontal view",
    "no_champion": "the endpoint is starting",
    "overloaded": "too many requests are in hand: try again shortly",
    "not_recorded": "the record cannot be written: send the label again later",
}


def _refusals(codes: list[str]) -> Schema:
    responses = {}
    for status, alike in groupby(sorted(codes, key=STATUS.__getitem__), STATUS.__getitem__):
        examples = {code: {"value": {"error": {"code": code, "message": _EXAMPLES[code]}}} for code in alike}
        responses[str(status)] = {
            "description": " or ".join(f"`{code}`" for code in examples),
            "content": {"application/json": {"schema": _named("Error"), "examples": examples}},
        }
    return responses


def specification(needs_key: bool) -> Schema:
    def operation(
        summary: str, reply: Schema, errors: list[str], guarded: bool = True, kind: str = "application/json"
    ) -> Schema:
        responses: Schema = {"200": {"description": summary, "content": {kind: {"schema": reply}}}}
        responses |= _refusals([*errors, "unauthorized"] if guarded else errors)
        return {"summary": summary, "responses": responses, "security": [{"key": []}] if guarded and needs_key else []}

    def form(field: Schema) -> Schema:
        return {
            "multipart/form-data": {"schema": {"type": "object", "properties": {"image": field}, "required": ["image"]}}
        }

    one = {"required": True, "content": {**form(_FILE), "application/octet-stream": {"schema": _FILE}}}
    several = {
        "required": True,
        "content": form({"type": "array", "items": _FILE, "minItems": 1, "maxItems": MAX_BATCH}),
    }
    each = {"type": "array", "items": {"oneOf": [_named("Answer"), _named("Error")]}}
    label = {"required": True, "content": {"application/json": {"schema": _named("Label")}}}
    of_bodies, alive = ["malformed", "too_large", "no_champion", "overloaded"], _record({"status": {"const": "ok"}})
    of_images, of_labels = [*of_bodies, "not_an_image", "not_a_chest_xray"], [*of_bodies, "not_found", "not_recorded"]
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "cxrflow",
            "version": __version__,
            "description": (
                "Classifies frontal chest X-rays, as DICOM or in a common picture format. For research only. "
                f"A request may hold {MAX_BYTES // 2**20} MiB, and an image {MAX_PIXELS:,} pixels."
            ),
        },
        "paths": {
            "/predict": {
                "post": {**operation("The answer for one image", _named("Answer"), of_images), "requestBody": one}
            },
            "/predict/batch": {
                "post": {
                    **operation("An answer or an error for each image, in order", each, of_bodies),
                    "requestBody": several,
                }
            },
            "/explain": {
                "post": {
                    **operation("The answer and a saliency overlay", _named("Explanation"), of_images),
                    "parameters": [{"name": "id", "in": "query", "schema": _TEXT, "description": _REPEATS}],
                    "requestBody": one,
                }
            },
            "/feedback": {
                "post": {**operation("Give an answer its true label", _named("Label"), of_labels), "requestBody": label}
            },
            "/model": {"get": operation("What is being served", _named("Model"), ["no_champion"])},
            "/metrics": {"get": operation("Prometheus metrics", _TEXT, [], kind="text/plain")},
            "/livez": {"get": operation("The process is up", alive, [], guarded=False)},
            "/readyz": {"get": operation("It can answer", alive, ["no_champion", "overloaded"], guarded=False)},
        },
        "components": {"schemas": _SCHEMAS, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }

# The pipeline's six steps, for `dvc repro`. To train another recipe, name its file here.
vars:
  - recipe: src/cxrflow/recipes/builtin/demo.yaml
  - stage: python -m cxrflow.pipeline.stages

stages:
  ingest:
    cmd: ${stage} ingest ${recipe}
    deps: [data, src/cxrflow, "${recipe}"]
    outs: [outputs/ingest: {cache: false}]
  validate:
    cmd: ${stage} validate ${recipe}
    deps: [outputs/ingest, src/cxrflow, "${recipe}"]
    outs: [outputs/validate: {cache: false}]
  preprocess:
    cmd: ${stage} preprocess ${recipe}
    deps: [outputs/validate]
    outs: [outputs/preprocess: {cache: false}]
  train:
    cmd: ${stage} train ${recipe}
    deps: [outputs/validate, outputs/preprocess]
    outs: [outputs/train: {cache: false}]
  evaluate:
    cmd: ${stage} evaluate ${recipe}
    deps: [outputs/validate, outputs/preprocess, outputs/train]
    outs: [outputs/evaluate: {cache: false}]
  register:
    cmd: ${stage} register ${recipe}
    deps: [outputs/train, outputs/evaluate]
    outs: [outputs/register: {cache: false}]
    metrics: [outputs/metrics.json: {cache: false}]

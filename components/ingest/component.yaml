# PIPELINE DEFINITION
# Name: ingest
# Description: Read a DVC version of the data into a manifest. `recipe` is JSON, as from `cxrflow recipes NAME --json`.
# Inputs:
#    data_version: str [Default: '']
#    recipe: str
# Outputs:
#    manifest: system.Dataset
components:
  comp-ingest:
    executorLabel: exec-ingest
    inputDefinitions:
      parameters:
        data_version:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
        recipe:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        manifest:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-ingest:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - ingest
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef ingest(recipe: str, manifest: Output[Dataset], data_version:\
          \ str = \"\") -> None:\n    \"\"\"Read a DVC version of the data into a\
          \ manifest. `recipe` is JSON, as from `cxrflow recipes NAME --json`.\"\"\
          \"\n    from cxrflow.pipeline.tasks import run_task\n\n    run_task(\"ingest\"\
          , recipe, manifest, data_version=data_version)\n\n"
        image: cxrflow-steps:0.1.0
pipelineInfo:
  name: ingest
root:
  dag:
    outputs:
      artifacts:
        manifest:
          artifactSelectors:
          - outputArtifactKey: manifest
            producerSubtask: ingest
    tasks:
      ingest:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-ingest
        inputs:
          parameters:
            data_version:
              componentInputParameter: data_version
            recipe:
              componentInputParameter: recipe
        taskInfo:
          name: ingest
  inputDefinitions:
    parameters:
      data_version:
        defaultValue: ''
        isOptional: true
        parameterType: STRING
      recipe:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      manifest:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2

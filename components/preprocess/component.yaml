# PIPELINE DEFINITION
# Name: preprocess
# Description: Decode and prepare each image once.
# Inputs:
#    checked: system.Dataset
#    recipe: str
# Outputs:
#    pixels: system.Dataset
components:
  comp-preprocess:
    executorLabel: exec-preprocess
    inputDefinitions:
      artifacts:
        checked:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        recipe:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        pixels:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-preprocess:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - preprocess
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef preprocess(recipe: str, checked: Input[Dataset], pixels: Output[Dataset])\
          \ -> None:\n    \"\"\"Decode and prepare each image once.\"\"\"\n    from\
          \ cxrflow.pipeline.tasks import run_task\n\n    run_task(\"preprocess\"\
          , recipe, pixels, checked=checked)\n\n"
        image: cxrflow-steps:0.1.0
pipelineInfo:
  name: preprocess
root:
  dag:
    outputs:
      artifacts:
        pixels:
          artifactSelectors:
          - outputArtifactKey: pixels
            producerSubtask: preprocess
    tasks:
      preprocess:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-preprocess
        inputs:
          artifacts:
            checked:
              componentInputArtifact: checked
          parameters:
            recipe:
              componentInputParameter: recipe
        taskInfo:
          name: preprocess
  inputDefinitions:
    artifacts:
      checked:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      recipe:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      pixels:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2

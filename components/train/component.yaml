# PIPELINE DEFINITION
# Name: train
# Description: Train, export and calibrate a model bundle.
# Inputs:
#    checked: system.Dataset
#    pixels: system.Dataset
#    recipe: str
# Outputs:
#    model: system.Model
components:
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      artifacts:
        checked:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pixels:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        recipe:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-train:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train(recipe: str, checked: Input[Dataset], pixels: Input[Dataset],\
          \ model: Output[Model]) -> None:\n    \"\"\"Train, export and calibrate\
          \ a model bundle.\"\"\"\n    from cxrflow.pipeline.tasks import run_task\n\
          \n    run_task(\"train\", recipe, model, checked=checked, pixels=pixels)\n\
          \n"
        image: cxrflow-train:0.1.0
pipelineInfo:
  name: train
root:
  dag:
    outputs:
      artifacts:
        model:
          artifactSelectors:
          - outputArtifactKey: model
            producerSubtask: train
    tasks:
      train:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train
        inputs:
          artifacts:
            checked:
              componentInputArtifact: checked
            pixels:
              componentInputArtifact: pixels
          parameters:
            recipe:
              componentInputParameter: recipe
        taskInfo:
          name: train
  inputDefinitions:
    artifacts:
      checked:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      pixels:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      recipe:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      model:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2

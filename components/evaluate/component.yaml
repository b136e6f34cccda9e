# PIPELINE DEFINITION
# Name: evaluate
# Description: Score, audit and judge the bundle, and compare it with the champion.
# Inputs:
#    checked: system.Dataset
#    model: system.Model
#    pixels: system.Dataset
#    recipe: str
# Outputs:
#    evaluation: system.Artifact
components:
  comp-evaluate:
    executorLabel: exec-evaluate
    inputDefinitions:
      artifacts:
        checked:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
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
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-evaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - evaluate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef evaluate(\n    recipe: str, checked: Input[Dataset], pixels:\
          \ Input[Dataset], model: Input[Model], evaluation: Output[Artifact]\n) ->\
          \ None:\n    \"\"\"Score, audit and judge the bundle, and compare it with\
          \ the champion.\"\"\"\n    from cxrflow.pipeline.tasks import run_task\n\
          \n    run_task(\"evaluate\", recipe, evaluation, checked=checked, pixels=pixels,\
          \ model=model)\n\n"
        image: cxrflow-steps:0.1.0
pipelineInfo:
  name: evaluate
root:
  dag:
    outputs:
      artifacts:
        evaluation:
          artifactSelectors:
          - outputArtifactKey: evaluation
            producerSubtask: evaluate
    tasks:
      evaluate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-evaluate
        inputs:
          artifacts:
            checked:
              componentInputArtifact: checked
            model:
              componentInputArtifact: model
            pixels:
              componentInputArtifact: pixels
          parameters:
            recipe:
              componentInputParameter: recipe
        taskInfo:
          name: evaluate
  inputDefinitions:
    artifacts:
      checked:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      model:
        artifactType:
          schemaTitle: system.Model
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
      evaluation:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2

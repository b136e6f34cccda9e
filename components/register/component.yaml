# PIPELINE DEFINITION
# Name: register
# Description: Make a model version in MLflow, and the challenger if its verdicts allow.
# Inputs:
#    evaluation: system.Artifact
#    model: system.Model
#    recipe: str
# Outputs:
#    result: system.Artifact
components:
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        recipe:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        result:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-register:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register(recipe: str, model: Input[Model], evaluation: Input[Artifact],\
          \ result: Output[Artifact]) -> None:\n    \"\"\"Make a model version in\
          \ MLflow, and the challenger if its verdicts allow.\"\"\"\n    from cxrflow.pipeline.tasks\
          \ import run_task\n\n    run_task(\"register\", recipe, result, model=model,\
          \ evaluation=evaluation)\n\n"
        image: cxrflow-steps:0.1.0
pipelineInfo:
  name: register
root:
  dag:
    outputs:
      artifacts:
        result:
          artifactSelectors:
          - outputArtifactKey: result
            producerSubtask: register
    tasks:
      register:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-register
        inputs:
          artifacts:
            evaluation:
              componentInputArtifact: evaluation
            model:
              componentInputArtifact: model
          parameters:
            recipe:
              componentInputParameter: recipe
        taskInfo:
          name: register
  inputDefinitions:
    artifacts:
      evaluation:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
      model:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
    parameters:
      recipe:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      result:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2

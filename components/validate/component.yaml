# PIPELINE DEFINITION
# Name: validate
# Description: Check the manifest. Returns false if an equal run has already registered a version.
# Inputs:
#    manifest: system.Dataset
#    recipe: str
# Outputs:
#    Output: bool
#    checked: system.Dataset
components:
  comp-validate:
    executorLabel: exec-validate
    inputDefinitions:
      artifacts:
        manifest:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        recipe:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        checked:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        Output:
          parameterType: BOOLEAN
deploymentSpec:
  executors:
    exec-validate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - validate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef validate(recipe: str, manifest: Input[Dataset], checked: Output[Dataset])\
          \ -> bool:\n    \"\"\"Check the manifest. Returns false if an equal run\
          \ has already registered a version.\"\"\"\n    from cxrflow.pipeline.tasks\
          \ import run_task\n    from cxrflow.steps.validate import Checked\n\n  \
          \  return Checked.read(run_task(\"validate\", recipe, checked, manifest=manifest)).done_as\
          \ is None\n\n"
        image: cxrflow-steps:0.1.0
pipelineInfo:
  name: validate
root:
  dag:
    outputs:
      artifacts:
        checked:
          artifactSelectors:
          - outputArtifactKey: checked
            producerSubtask: validate
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: validate
    tasks:
      validate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-validate
        inputs:
          artifacts:
            manifest:
              componentInputArtifact: manifest
          parameters:
            recipe:
              componentInputParameter: recipe
        taskInfo:
          name: validate
  inputDefinitions:
    artifacts:
      manifest:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      recipe:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      checked:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      Output:
        parameterType: BOOLEAN
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2

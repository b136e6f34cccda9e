# PIPELINE DEFINITION
# Name: cxrflow
# Description: From chest X-rays to a registered, judged model version, for each recipe.
# Inputs:
#    data_version: str [Default: '']
#    recipes: list
components:
  comp-condition-2:
    dag:
      tasks:
        evaluate:
          cachingOptions: {}
          componentRef:
            name: comp-evaluate
          dependentTasks:
          - preprocess
          - train
          inputs:
            artifacts:
              checked:
                componentInputArtifact: pipelinechannel--validate-checked
              model:
                taskOutputArtifact:
                  outputArtifactKey: model
                  producerTask: train
              pixels:
                taskOutputArtifact:
                  outputArtifactKey: pixels
                  producerTask: preprocess
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipes-loop-item
          taskInfo:
            name: evaluate
        preprocess:
          cachingOptions: {}
          componentRef:
            name: comp-preprocess
          inputs:
            artifacts:
              checked:
                componentInputArtifact: pipelinechannel--validate-checked
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipes-loop-item
          taskInfo:
            name: preprocess
        register:
          cachingOptions: {}
          componentRef:
            name: comp-register
          dependentTasks:
          - evaluate
          - train
          inputs:
            artifacts:
              evaluation:
                taskOutputArtifact:
                  outputArtifactKey: evaluation
                  producerTask: evaluate
              model:
                taskOutputArtifact:
                  outputArtifactKey: model
                  producerTask: train
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipes-loop-item
          taskInfo:
            name: register
        train:
          cachingOptions: {}
          componentRef:
            name: comp-train
          dependentTasks:
          - preprocess
          inputs:
            artifacts:
              checked:
                componentInputArtifact: pipelinechannel--validate-checked
              pixels:
                taskOutputArtifact:
                  outputArtifactKey: pixels
                  producerTask: preprocess
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipes-loop-item
          taskInfo:
            name: train
    inputDefinitions:
      artifacts:
        pipelinechannel--validate-checked:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--recipes-loop-item:
          parameterType: STRING
        pipelinechannel--validate-Output:
          parameterType: BOOLEAN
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
  comp-for-loop-1:
    dag:
      tasks:
        condition-2:
          componentRef:
            name: comp-condition-2
          dependentTasks:
          - validate
          inputs:
            artifacts:
              pipelinechannel--validate-checked:
                taskOutputArtifact:
                  outputArtifactKey: checked
                  producerTask: validate
            parameters:
              pipelinechannel--recipes-loop-item:
                componentInputParameter: pipelinechannel--recipes-loop-item
              pipelinechannel--validate-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: validate
          taskInfo:
            name: something-changed
          triggerPolicy:
            condition: inputs.parameter_values['pipelinechannel--validate-Output']
              == true
        ingest:
          cachingOptions: {}
          componentRef:
            name: comp-ingest
          inputs:
            parameters:
              data_version:
                componentInputParameter: pipelinechannel--data_version
              recipe:
                componentInputParameter: pipelinechannel--recipes-loop-item
          taskInfo:
            name: ingest
        validate:
          cachingOptions: {}
          componentRef:
            name: comp-validate
          dependentTasks:
          - ingest
          inputs:
            artifacts:
              manifest:
                taskOutputArtifact:
                  outputArtifactKey: manifest
                  producerTask: ingest
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipes-loop-item
          taskInfo:
            name: validate
    inputDefinitions:
      parameters:
        pipelinechannel--data_version:
          parameterType: STRING
        pipelinechannel--recipes:
          parameterType: LIST
        pipelinechannel--recipes-loop-item:
          parameterType: STRING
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
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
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
  description: From chest X-rays to a registered, judged model version, for each recipe.
  name: cxrflow
root:
  dag:
    tasks:
      for-loop-1:
        componentRef:
          name: comp-for-loop-1
        inputs:
          parameters:
            pipelinechannel--data_version:
              componentInputParameter: data_version
            pipelinechannel--recipes:
              componentInputParameter: recipes
        parameterIterator:
          itemInput: pipelinechannel--recipes-loop-item
          items:
            inputParameter: pipelinechannel--recipes
        taskInfo:
          name: each-recipe
  inputDefinitions:
    parameters:
      data_version:
        defaultValue: ''
        isOptional: true
        parameterType: STRING
      recipes:
        parameterType: LIST
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-train:
          nodeSelector:
            labels:
              cxrflow/pool: gpu
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists

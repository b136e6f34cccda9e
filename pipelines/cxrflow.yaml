# PIPELINE DEFINITION
# Name: cxrflow
# Description: From chest X-rays to a registered, judged model version.
# Inputs:
#    data_version: str [Default: '']
#    recipe: str
#    shards: int [Default: 0.0]
components:
  comp-condition-4:
    dag:
      tasks:
        evaluate:
          cachingOptions: {}
          componentRef:
            name: comp-evaluate
          dependentTasks:
          - for-loop-6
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
                componentInputParameter: pipelinechannel--recipe
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 29400s
            maxRetryCount: 1
            policy: POLICY_ALWAYS
          taskInfo:
            name: evaluate
        for-loop-5:
          componentRef:
            name: comp-for-loop-5
          dependentTasks:
          - plan-embed
          inputs:
            parameters:
              pipelinechannel--plan-embed-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: plan-embed
              pipelinechannel--recipe:
                componentInputParameter: pipelinechannel--recipe
              pipelinechannel--validate-Output:
                componentInputParameter: pipelinechannel--validate-Output
          iteratorPolicy:
            parallelismLimit: 2
          parameterIterator:
            itemInput: pipelinechannel--plan-embed-Output-loop-item
            items:
              inputParameter: pipelinechannel--plan-embed-Output
          taskInfo:
            name: embed-shards
        for-loop-6:
          componentRef:
            name: comp-for-loop-6
          dependentTasks:
          - plan-score
          - train
          inputs:
            artifacts:
              pipelinechannel--train-model:
                taskOutputArtifact:
                  outputArtifactKey: model
                  producerTask: train
            parameters:
              pipelinechannel--plan-score-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: plan-score
              pipelinechannel--recipe:
                componentInputParameter: pipelinechannel--recipe
              pipelinechannel--validate-Output:
                componentInputParameter: pipelinechannel--validate-Output
          iteratorPolicy:
            parallelismLimit: 16
          parameterIterator:
            itemInput: pipelinechannel--plan-score-Output-loop-item
            items:
              inputParameter: pipelinechannel--plan-score-Output
          taskInfo:
            name: score-shards
        plan-embed:
          cachingOptions: {}
          componentRef:
            name: comp-plan-embed
          dependentTasks:
          - preprocess
          inputs:
            artifacts:
              checked:
                componentInputArtifact: pipelinechannel--validate-checked
            parameters:
              at_once:
                runtimeValue:
                  constant: 2.0
              recipe:
                componentInputParameter: pipelinechannel--recipe
              shards:
                componentInputParameter: pipelinechannel--shards
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 11700s
            maxRetryCount: 2
            policy: POLICY_ALWAYS
          taskInfo:
            name: plan-embed
        plan-score:
          cachingOptions: {}
          componentRef:
            name: comp-plan-score
          dependentTasks:
          - train
          inputs:
            artifacts:
              checked:
                componentInputArtifact: pipelinechannel--validate-checked
              model:
                taskOutputArtifact:
                  outputArtifactKey: model
                  producerTask: train
            parameters:
              at_once:
                runtimeValue:
                  constant: 16.0
              recipe:
                componentInputParameter: pipelinechannel--recipe
              shards:
                componentInputParameter: pipelinechannel--shards
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 6300s
            maxRetryCount: 2
            policy: POLICY_ALWAYS
          taskInfo:
            name: plan-score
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
                componentInputParameter: pipelinechannel--recipe
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 44100s
            maxRetryCount: 2
            policy: POLICY_ALWAYS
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
                componentInputParameter: pipelinechannel--recipe
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 8400s
            maxRetryCount: 3
            policy: POLICY_ALWAYS
          taskInfo:
            name: register
        train:
          cachingOptions: {}
          componentRef:
            name: comp-train
          dependentTasks:
          - for-loop-5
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
                componentInputParameter: pipelinechannel--recipe
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 130500s
            maxRetryCount: 2
            policy: POLICY_ALWAYS
          taskInfo:
            name: train
    inputDefinitions:
      artifacts:
        pipelinechannel--validate-checked:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--recipe:
          parameterType: STRING
        pipelinechannel--shards:
          parameterType: NUMBER_INTEGER
        pipelinechannel--validate-Output:
          parameterType: BOOLEAN
  comp-embed:
    executorLabel: exec-embed
    inputDefinitions:
      parameters:
        recipe:
          parameterType: STRING
        shard:
          parameterType: STRING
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
  comp-exit-handler-1:
    dag:
      tasks:
        condition-4:
          componentRef:
            name: comp-condition-4
          dependentTasks:
          - validate
          inputs:
            artifacts:
              pipelinechannel--validate-checked:
                taskOutputArtifact:
                  outputArtifactKey: checked
                  producerTask: validate
            parameters:
              pipelinechannel--recipe:
                componentInputParameter: pipelinechannel--recipe
              pipelinechannel--shards:
                componentInputParameter: pipelinechannel--shards
              pipelinechannel--validate-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: validate
          taskInfo:
            name: something-changed
          triggerPolicy:
            condition: inputs.parameter_values['pipelinechannel--validate-Output']
              == true
        for-loop-2:
          componentRef:
            name: comp-for-loop-2
          dependentTasks:
          - plan-scan
          inputs:
            parameters:
              pipelinechannel--plan-scan-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: plan-scan
              pipelinechannel--recipe:
                componentInputParameter: pipelinechannel--recipe
          iteratorPolicy:
            parallelismLimit: 16
          parameterIterator:
            itemInput: pipelinechannel--plan-scan-Output-loop-item
            items:
              inputParameter: pipelinechannel--plan-scan-Output
          taskInfo:
            name: scan-shards
        for-loop-3:
          componentRef:
            name: comp-for-loop-3
          dependentTasks:
          - plan-search
          inputs:
            parameters:
              pipelinechannel--plan-search-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: plan-search
              pipelinechannel--recipe:
                componentInputParameter: pipelinechannel--recipe
          iteratorPolicy:
            parallelismLimit: 16
          parameterIterator:
            itemInput: pipelinechannel--plan-search-Output-loop-item
            items:
              inputParameter: pipelinechannel--plan-search-Output
          taskInfo:
            name: search-shards
        ingest:
          cachingOptions: {}
          componentRef:
            name: comp-ingest
          dependentTasks:
          - for-loop-3
          inputs:
            parameters:
              data_version:
                componentInputParameter: pipelinechannel--data_version
              recipe:
                componentInputParameter: pipelinechannel--recipe
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 44100s
            maxRetryCount: 2
            policy: POLICY_ALWAYS
          taskInfo:
            name: ingest
        plan-scan:
          cachingOptions: {}
          componentRef:
            name: comp-plan-scan
          inputs:
            parameters:
              at_once:
                runtimeValue:
                  constant: 16.0
              data_version:
                componentInputParameter: pipelinechannel--data_version
              recipe:
                componentInputParameter: pipelinechannel--recipe
              shards:
                componentInputParameter: pipelinechannel--shards
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 11700s
            maxRetryCount: 2
            policy: POLICY_ALWAYS
          taskInfo:
            name: plan-scan
        plan-search:
          cachingOptions: {}
          componentRef:
            name: comp-plan-search
          dependentTasks:
          - for-loop-2
          inputs:
            parameters:
              at_once:
                runtimeValue:
                  constant: 16.0
              data_version:
                componentInputParameter: pipelinechannel--data_version
              recipe:
                componentInputParameter: pipelinechannel--recipe
              shards:
                componentInputParameter: pipelinechannel--shards
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 44100s
            maxRetryCount: 2
            policy: POLICY_ALWAYS
          taskInfo:
            name: plan-search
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
                componentInputParameter: pipelinechannel--recipe
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 4200s
            maxRetryCount: 1
            policy: POLICY_ALWAYS
          taskInfo:
            name: validate
    inputDefinitions:
      parameters:
        pipelinechannel--data_version:
          parameterType: STRING
        pipelinechannel--recipe:
          parameterType: STRING
        pipelinechannel--shards:
          parameterType: NUMBER_INTEGER
  comp-for-loop-2:
    dag:
      tasks:
        scan:
          cachingOptions: {}
          componentRef:
            name: comp-scan
          inputs:
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipe
              shard:
                componentInputParameter: pipelinechannel--plan-scan-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 58800s
            maxRetryCount: 3
            policy: POLICY_ALWAYS
          taskInfo:
            name: scan
    inputDefinitions:
      parameters:
        pipelinechannel--plan-scan-Output:
          parameterType: LIST
        pipelinechannel--plan-scan-Output-loop-item:
          parameterType: STRING
        pipelinechannel--recipe:
          parameterType: STRING
  comp-for-loop-3:
    dag:
      tasks:
        search:
          cachingOptions: {}
          componentRef:
            name: comp-search
          inputs:
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipe
              shard:
                componentInputParameter: pipelinechannel--plan-search-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 58800s
            maxRetryCount: 3
            policy: POLICY_ALWAYS
          taskInfo:
            name: search
    inputDefinitions:
      parameters:
        pipelinechannel--plan-search-Output:
          parameterType: LIST
        pipelinechannel--plan-search-Output-loop-item:
          parameterType: STRING
        pipelinechannel--recipe:
          parameterType: STRING
  comp-for-loop-5:
    dag:
      tasks:
        embed:
          cachingOptions: {}
          componentRef:
            name: comp-embed
          inputs:
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipe
              shard:
                componentInputParameter: pipelinechannel--plan-embed-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 58800s
            maxRetryCount: 3
            policy: POLICY_ALWAYS
          taskInfo:
            name: embed
    inputDefinitions:
      parameters:
        pipelinechannel--plan-embed-Output:
          parameterType: LIST
        pipelinechannel--plan-embed-Output-loop-item:
          parameterType: STRING
        pipelinechannel--recipe:
          parameterType: STRING
        pipelinechannel--validate-Output:
          parameterType: BOOLEAN
  comp-for-loop-6:
    dag:
      tasks:
        score:
          cachingOptions: {}
          componentRef:
            name: comp-score
          inputs:
            artifacts:
              model:
                componentInputArtifact: pipelinechannel--train-model
            parameters:
              recipe:
                componentInputParameter: pipelinechannel--recipe
              shard:
                componentInputParameter: pipelinechannel--plan-score-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 58800s
            maxRetryCount: 3
            policy: POLICY_ALWAYS
          taskInfo:
            name: score
    inputDefinitions:
      artifacts:
        pipelinechannel--train-model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--plan-score-Output:
          parameterType: LIST
        pipelinechannel--plan-score-Output-loop-item:
          parameterType: STRING
        pipelinechannel--recipe:
          parameterType: STRING
        pipelinechannel--validate-Output:
          parameterType: BOOLEAN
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
  comp-plan-embed:
    executorLabel: exec-plan-embed
    inputDefinitions:
      artifacts:
        checked:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        at_once:
          parameterType: NUMBER_INTEGER
        recipe:
          parameterType: STRING
        shards:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
  comp-plan-scan:
    executorLabel: exec-plan-scan
    inputDefinitions:
      parameters:
        at_once:
          parameterType: NUMBER_INTEGER
        data_version:
          parameterType: STRING
        recipe:
          parameterType: STRING
        shards:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
  comp-plan-score:
    executorLabel: exec-plan-score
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
      parameters:
        at_once:
          parameterType: NUMBER_INTEGER
        recipe:
          parameterType: STRING
        shards:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
  comp-plan-search:
    executorLabel: exec-plan-search
    inputDefinitions:
      parameters:
        at_once:
          parameterType: NUMBER_INTEGER
        data_version:
          parameterType: STRING
        recipe:
          parameterType: STRING
        shards:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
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
  comp-report:
    executorLabel: exec-report
    inputDefinitions:
      parameters:
        recipe:
          parameterType: STRING
  comp-scan:
    executorLabel: exec-scan
    inputDefinitions:
      parameters:
        recipe:
          parameterType: STRING
        shard:
          parameterType: STRING
  comp-score:
    executorLabel: exec-score
    inputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        recipe:
          parameterType: STRING
        shard:
          parameterType: STRING
  comp-search:
    executorLabel: exec-search
    inputDefinitions:
      parameters:
        recipe:
          parameterType: STRING
        shard:
          parameterType: STRING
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
    exec-embed:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - embed
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef embed(recipe: str, shard: str) -> None:\n    \"\"\"Embed a shard's\
          \ training and validation images.\"\"\"\n    from cxrflow.pipeline.tasks\
          \ import run_shard\n\n    run_shard(\"embed\", recipe, shard)\n\n"
        image: cxrflow-train:0.1.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          cpuRequest: 6.0
          memoryLimit: 25.769803776
          memoryRequest: 8.589934592
          resourceCpuRequest: '6'
          resourceMemoryLimit: 24Gi
          resourceMemoryRequest: 8Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 4.294967296
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 4Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 4.294967296
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 4Gi
    exec-plan-embed:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - plan_embed
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef plan_embed(recipe: str, shards: int, at_once: int, checked: Input[Dataset])\
          \ -> list[str]:\n    \"\"\"Share out the images that a frozen network has\
          \ not embedded.\"\"\"\n    from cxrflow.pipeline.tasks import run_plan\n\
          \n    return run_plan(\"embed\", recipe, shards, at_once, checked=checked)\n\
          \n"
        image: cxrflow-train:0.1.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          cpuRequest: 6.0
          memoryLimit: 25.769803776
          memoryRequest: 8.589934592
          resourceCpuRequest: '6'
          resourceMemoryLimit: 24Gi
          resourceMemoryRequest: 8Gi
    exec-plan-scan:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - plan_scan
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef plan_scan(recipe: str, shards: int, at_once: int, data_version:\
          \ str) -> list[str]:\n    \"\"\"Share out the files that have not been decoded.\"\
          \"\"\n    from cxrflow.pipeline.tasks import run_plan\n\n    return run_plan(\"\
          scan\", recipe, shards, at_once, data_version=data_version)\n\n"
        image: cxrflow-steps:0.1.0
        resources:
          cpuRequest: 1.0
          memoryLimit: 17.179869184
          memoryRequest: 2.147483648
          resourceCpuRequest: '1'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 2Gi
    exec-plan-score:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - plan_score
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef plan_score(recipe: str, shards: int, at_once: int, checked: Input[Dataset],\
          \ model: Input[Model]) -> list[str]:\n    \"\"\"Share out the held-out images\
          \ that the bundle's network has not seen.\"\"\"\n    from cxrflow.pipeline.tasks\
          \ import run_plan\n\n    return run_plan(\"score\", recipe, shards, at_once,\
          \ checked=checked, model=model)\n\n"
        image: cxrflow-steps:0.1.0
        resources:
          cpuRequest: 1.0
          memoryLimit: 8.589934592
          memoryRequest: 2.147483648
          resourceCpuRequest: '1'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 2Gi
    exec-plan-search:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - plan_search
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef plan_search(recipe: str, shards: int, at_once: int, data_version:\
          \ str) -> list[str]:\n    \"\"\"Share out the images whose copies have not\
          \ been looked for.\"\"\"\n    from cxrflow.pipeline.tasks import run_plan\n\
          \n    return run_plan(\"search\", recipe, shards, at_once, data_version=data_version)\n\
          \n"
        image: cxrflow-steps:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 4.294967296
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 4Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 4.294967296
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 4Gi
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
        resources:
          cpuRequest: 1.0
          memoryLimit: 4.294967296
          memoryRequest: 1.073741824
          resourceCpuRequest: '1'
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 1Gi
    exec-report:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - report
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef report(recipe: str) -> None:\n    \"\"\"End the MLflow runs that\
          \ were left open, and tell the webhook how the run ended.\"\"\"\n    from\
          \ cxrflow.pipeline.tasks import run_exit_task\n\n    run_exit_task(recipe)\n\
          \n"
        env:
        - name: CXRFLOW_RUN_DEADLINE_HOURS
          value: '48'
        image: cxrflow-steps:0.1.0
        resources:
          cpuRequest: 1.0
          memoryLimit: 2.147483648
          memoryRequest: 1.073741824
          resourceCpuRequest: '1'
          resourceMemoryLimit: 2Gi
          resourceMemoryRequest: 1Gi
    exec-scan:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - scan
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef scan(recipe: str, shard: str) -> None:\n    \"\"\"Fetch, decode\
          \ and prepare a shard's files.\"\"\"\n    from cxrflow.pipeline.tasks import\
          \ run_shard\n\n    run_shard(\"scan\", recipe, shard)\n\n"
        image: cxrflow-steps:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 3.221225472
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 3Gi
    exec-score:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - score
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef score(recipe: str, shard: str, model: Input[Model]) -> None:\n\
          \    \"\"\"Put a shard's held-out images through the bundle's network.\"\
          \"\"\n    from cxrflow.pipeline.tasks import run_shard\n\n    run_shard(\"\
          score\", recipe, shard, model=model)\n\n"
        image: cxrflow-steps:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 3.221225472
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 3Gi
    exec-search:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - search
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef search(recipe: str, shard: str) -> None:\n    \"\"\"Look for\
          \ copies of a shard's images.\"\"\"\n    from cxrflow.pipeline.tasks import\
          \ run_shard\n\n    run_shard(\"search\", recipe, shard)\n\n"
        image: cxrflow-steps:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 3.221225472
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 3Gi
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
          cpuRequest: 6.0
          memoryLimit: 25.769803776
          memoryRequest: 25.769803776
          resourceCpuRequest: '6'
          resourceMemoryLimit: 24Gi
          resourceMemoryRequest: 24Gi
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
        resources:
          cpuRequest: 1.0
          memoryLimit: 8.589934592
          memoryRequest: 2.147483648
          resourceCpuRequest: '1'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 2Gi
pipelineInfo:
  description: From chest X-rays to a registered, judged model version.
  name: cxrflow
root:
  dag:
    tasks:
      exit-handler-1:
        componentRef:
          name: comp-exit-handler-1
        inputs:
          parameters:
            pipelinechannel--data_version:
              componentInputParameter: data_version
            pipelinechannel--recipe:
              componentInputParameter: recipe
            pipelinechannel--shards:
              componentInputParameter: shards
        taskInfo:
          name: steps
      report:
        cachingOptions: {}
        componentRef:
          name: comp-report
        dependentTasks:
        - exit-handler-1
        inputs:
          parameters:
            recipe:
              componentInputParameter: recipe
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 3
          policy: POLICY_ALWAYS
        taskInfo:
          name: report
        triggerPolicy:
          strategy: ALL_UPSTREAM_TASKS_COMPLETED
  inputDefinitions:
    parameters:
      data_version:
        defaultValue: ''
        description: A version in the data remote. The default is the one that was
          published last.
        isOptional: true
        parameterType: STRING
      recipe:
        description: JSON, as from `cxrflow recipes NAME --json`.
        parameterType: STRING
      shards:
        defaultValue: 0.0
        description: How many pods share each job. The default goes by the number
          of new images.
        isOptional: true
        parameterType: NUMBER_INTEGER
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-embed:
          activeDeadlineSeconds: '14400'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-train:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 4Gi
                memory: 32Mi
          nodeSelector:
            labels:
              cxrflow/pool: gpu
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
        exec-evaluate:
          activeDeadlineSeconds: '14400'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 4Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-ingest:
          activeDeadlineSeconds: '14400'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 4Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-plan-embed:
          activeDeadlineSeconds: '3600'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-train:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 4Gi
                memory: 32Mi
          nodeSelector:
            labels:
              cxrflow/pool: gpu
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
        exec-plan-scan:
          activeDeadlineSeconds: '3600'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 2Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-plan-score:
          activeDeadlineSeconds: '1800'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 2Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-plan-search:
          activeDeadlineSeconds: '14400'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 4Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-preprocess:
          activeDeadlineSeconds: '14400'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 4Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-register:
          activeDeadlineSeconds: '1800'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 1Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-report:
          activeDeadlineSeconds: '600'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 1Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-scan:
          activeDeadlineSeconds: '14400'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 3Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-score:
          activeDeadlineSeconds: '14400'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 4Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-search:
          activeDeadlineSeconds: '14400'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 4Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-train:
          activeDeadlineSeconds: '43200'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-train:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 16Gi
                memory: 32Mi
          nodeSelector:
            labels:
              cxrflow/pool: gpu
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
        exec-validate:
          activeDeadlineSeconds: '1800'
          configMapAsEnv:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: CXRFLOW_DATA_REMOTE
              envVar: CXRFLOW_DATA_REMOTE
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            optional: false
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            keyToEnv:
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_REQUEST_CHECKSUM_CALCULATION
              envVar: AWS_REQUEST_CHECKSUM_CALCULATION
            - configMapKey: AWS_RESPONSE_CHECKSUM_VALIDATION
              envVar: AWS_RESPONSE_CHECKSUM_VALIDATION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: CXRFLOW_ANSWERS_REMOTE
              envVar: CXRFLOW_ANSWERS_REMOTE
            optional: true
          configMapAsVolume:
          - configMapName: cxrflow-pipeline
            configMapNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
            mountPath: /etc/cxrflow
            optional: false
          fieldPathAsEnv:
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: CXRFLOW_PIPELINE_RUN
          initContainers:
          - command:
            - 'true'
            image: cxrflow-steps:0.1.0
            name: disk
            resources:
              requests:
                cpu: 10m
                ephemeral-storage: 1Gi
                memory: 32Mi
          podMetadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
            labels:
              cxrflow/role: step
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: CXRFLOW_HASH_KEY
              secretKey: CXRFLOW_HASH_KEY
            optional: false
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: HF_TOKEN
              secretKey: HF_TOKEN
            - envVar: CXRFLOW_WEBHOOK
              secretKey: CXRFLOW_WEBHOOK
            optional: true
            secretName: cxrflow-pipeline
            secretNameParameter:
              runtimeValue:
                constant: cxrflow-pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
    pipelineConfig:
      activeDeadlineSeconds: 172800

# From the checkout: bentoml build -f ../serving/bentofile.yaml src
service: cxrflow.serving.service:service
description: Serves a cxrflow model's champion. Set CXRFLOW_MODEL and MLFLOW_TRACKING_URI.
include: ["cxrflow/**"]
exclude: ["__pycache__/"]
python:
  lock_packages: false
  requirements_txt: ../serving/requirements.txt

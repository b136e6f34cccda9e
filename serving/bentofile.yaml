# From the checkout: bentoml build -f ../serving/bentofile.yaml src
service: cxrflow.serving.service:service
description: Serves a cxrflow model's champion. Set CXRFLOW_MODEL and MLFLOW_TRACKING_URI.
include: ["cxrflow/**"]
exclude: ["__pycache__/"]
python:
  lock_packages: false
  packages:
    - boto3
    - filelock
    - mlflow-skinny>=3.19,<4
    - opencv-python-headless>=4.12
    - openvino>=2026.5
    - pillow>=12
    - pyarrow>=21
    - pydantic-settings>=2.10,<3
    - pydicom>=3.0.2,<4
    - pyjpegls>=1.5
    - pylibjpeg>=2.1
    - pylibjpeg-libjpeg>=2.3
    - pylibjpeg-openjpeg>=2.5
    - scipy>=1.15
    - uvicorn>=0.58,<1

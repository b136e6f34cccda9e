"""Calling the endpoint with requests, and with BentoML's client: python serving/client.py URL FILE"""

import os
import sys
from pathlib import Path

import bentoml
import requests

url, image = sys.argv[1], Path(sys.argv[2])
key = os.environ.get("API_KEY")

headers = {"Authorization": f"Bearer {key}"} if key else {}
response = requests.post(f"{url}/predict", data=image.read_bytes(), headers=headers, timeout=30)
response.raise_for_status()
print(response.json())

with bentoml.SyncHTTPClient(url, token=key) as client:
    print(client.predict(image=image))

import json
import os
import sys
from urllib.request import urlopen

for prompt, names in zip(["Look up.", "Check.", "Refund."], sys.argv[1:], strict=True):
    tools = [{"name": name, "description": "A tool.", "input_schema": {}} for name in names.split()]
    body = json.dumps({"system": prompt, "tools": tools}).encode()
    urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body).close()

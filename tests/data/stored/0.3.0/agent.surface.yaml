surfaces:
  app: {source: {file: requests.jsonl, include: [systemPrompt]}}
  server: {source: {file: tools.json}, rules: {deny: ["refund_*"]}}
  legacy: {source: {file: legacy.json}}
normalize: {dedent: true}
approvedText: true

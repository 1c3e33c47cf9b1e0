surfaces:
  owner:
    agentScope: owner
    source: {file: tools.json}
    allowExamples: [find_order]
  reader:
    permissionMode: read-only
    source: {file: tools.json}
    rules: {subsetOf: owner, readOnly: true, deny: ["delete_*"]}
approvedText: approved

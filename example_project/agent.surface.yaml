surfaces:
  owner:
    agentScope: owner
    permissionMode: full
    source: {fixture: owner_tools}
  reader:
    agentScope: reader
    permissionMode: read-only
    source: {fixture: reader_tools}
    rules: {subsetOf: owner, readOnly: true, deny: ["refund_*"]}
  triage:
    agentScope: triage
    permissionMode: read-only
    source: {fixture: triage_tools}
    xfail: {reason: search is on trial, categories: [tool-added], tools: [search_orders]}
approvedText: true

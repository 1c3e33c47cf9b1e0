approvedText: true
surfaces:
  main:
    source:
      command: [python, agents.py, "${FIRST:-find}", "${SECOND:- }", refund]

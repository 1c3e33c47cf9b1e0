# The program runs against a stand-in model, so it needs no API key and no network.
surfaces:
  front-desk:
    source: &app {command: [python, front_desk.py]}
  shipping:
    # The stand-in calls this tool, and the request that follows is locked.
    source: {<<: *app, via: [transfer_to_shipping]}
approvedText: true

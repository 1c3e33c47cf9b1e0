"""Sources turn something that runs, or was saved, into observations. `registry` lists them."""

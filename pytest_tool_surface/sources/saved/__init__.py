"""Tools that were saved or handed over: files, requests and the providers' shapes."""

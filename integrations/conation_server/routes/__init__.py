"""The API. Each module here has a `router`, and the app includes them all."""
